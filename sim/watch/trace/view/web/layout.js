// Where things are in the picture: lanes from top to bottom, and the part of
// the run that is in view from left to right.

const GUTTER = 132;  // For the lanes' names.
const MARGIN = 20;
const RULER = 26;
const ROW = 16;
const BAR = 14;
// Each queue has rows of its own. What finds none free shares the last.
const MOST_ROWS = {transmit: 4, receive: 4, unexpected: 2};
const MARKS = 16;
const DEPTHS = 18;

// Gives each span a row in its lane, and returns the height of all lanes.
function layOutLanes(lanes) {
  let top = 0;
  for (const lane of lanes) {
    let rows = 0;
    for (const queue of QUEUES) {
      const busyUntil = [];
      for (const span of lane.spans.filter((each) => each.queue === queue)) {
        const free = busyUntil.findIndex((until) => until < span.first.index);
        const row = free >= 0 ? free : Math.min(busyUntil.length, MOST_ROWS[queue] - 1);
        busyUntil[row] = Math.max(busyUntil[row] ?? 0, span.last?.index ?? Infinity);
        span.row = rows + row;
      }
      rows += busyUntil.length;
    }
    lane.top = top;
    lane.height = MARKS + Math.max(rows, 1) * ROW + DEPTHS + 6;
    top += lane.height;
  }
  return top;
}

// The first index at which `isPast` holds, as it does for all later items.
function bisect(items, isPast) {
  let low = 0;
  let high = items.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (isPast(items[middle])) high = middle; else low = middle + 1;
  }
  return low;
}

class Axis {
  constructor(events) {
    this.events = events;
    this.width = 1;
    this.measureBy('index');
  }

  // `field` is 'index' or 'ns'.
  measureBy(field) {
    this.field = field;
    this.total = Math.max(this.events.at(-1)?.[field] ?? 0, 1);
    this.show(0, this.total);
  }

  show(from, length) {
    this.length = Math.min(Math.max(length, 8), this.total);
    this.from = Math.min(Math.max(from, 0), this.total - this.length);
  }

  zoom(factor, around = this.from + this.length / 2) {
    const share = (around - this.from) / this.length;
    this.show(this.from, this.length / factor);
    this.show(around - share * this.length, this.length);
  }

  // Brings an event into view, close enough to tell it from its neighbours.
  reveal(event) {
    const near = (step) => this.events[event.index + step] ?? this.events.at(step < 0 ? 0 : -1);
    const close = near(60)[this.field] - near(-60)[this.field];
    const at = event[this.field];
    if (this.length > 2 * close) this.show(at - close / 2, close);
    if (at < this.from || at > this.from + this.length) this.show(at - this.length / 2, this.length);
  }

  get room() { return Math.max(this.width - GUTTER - 2 * MARGIN, 1); }
  get scale() { return this.room / this.length; }
  xOfValue(value) { return GUTTER + MARGIN + (value - this.from) * this.scale; }
  valueAt(x) { return this.from + (x - GUTTER - MARGIN) / this.scale; }
  // With no event, the end of the run.
  x(event) { return event ? this.xOfValue(event[this.field]) : this.xOfValue(this.total) + MARGIN; }

  ticks() {
    const least = Math.max(110 / this.scale, 1);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = [1, 2, 5, 10].map((n) => n * power).find((size) => size >= least);
    const ticks = [];
    for (let n = Math.ceil(this.from / step); n * step <= this.from + this.length; n++) {
      const value = n * step;
      ticks.push({
        x: this.xOfValue(value),
        label: this.field === 'ns' ? formatTime(value, 12) : formatCount(value),
      });
    }
    return ticks;
  }
}
