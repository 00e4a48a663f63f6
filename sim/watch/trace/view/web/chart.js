// Draws the lanes. Of the shapes that would fall on the same pixels only one is
// drawn, so that the cost of a frame follows the screen and not the run.

// Sizes a canvas for the screen, and returns its context and the page's colours.
function prepareCanvas(canvas) {
  const {clientWidth: width, clientHeight: height} = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext('2d');
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.textBaseline = 'middle';
  const style = getComputedStyle(canvas);
  const aliases = {report: 'failed', crash: 'failed', warning: 'unexpected', refuse: 'pending'};
  const known = {};
  const look = (name) => known[name] ??= style.getPropertyValue(`--${aliases[name] ?? name}`);
  return {pen, width, height, look};
}

const DIMMED = 0.16;

// One frame. `targets` are the boxes that can be clicked, topmost last.
class Chart {
  // `shown` has the events and spans that pass the filter; null if all do.
  constructor(canvas, {run, axis, shown, chosen, story}, scroll) {
    Object.assign(this, prepareCanvas(canvas), {run, axis, shown, story, scroll});
    this.targets = [];
    const lanes = run.lanes.slice(
        bisect(run.lanes, (lane) => this.topOf(lane) + lane.height > RULER),
        bisect(run.lanes, (lane) => this.topOf(lane) > this.height));
    const ticks = axis.ticks();
    for (const {x} of ticks) this.box('rule', x, RULER, 1, this.height, 0.6);
    for (const lane of lanes) {
      this.drawDepths(lane);
      this.drawSpans(lane);
    }
    this.drawArrows();
    for (const lane of lanes) this.drawMarks(lane);
    if (chosen) this.box('ink', axis.x(chosen), RULER, 1, this.height, 0.55);
    for (const lane of lanes) this.drawName(lane);
    this.drawRuler(ticks);
  }

  targetAt(x, y) {
    return this.targets.findLast((box) =>
        x >= GUTTER && x >= box.x - 2 && x <= box.x + box.width + 2 &&
        y >= box.y && y <= box.y + box.height)?.event;
  }

  topOf(lane) { return RULER + lane.top - this.scroll; }
  middleOf(lane, span) { return this.topOf(lane) + MARKS + ((span?.pool ?? span)?.row ?? 0) * ROW + BAR / 2; }
  strength(thing) { return !this.shown || this.shown.has(thing) ? 1 : DIMMED; }

  use(colour, alpha = 1) {
    this.pen.fillStyle = this.pen.strokeStyle = this.look(colour);
    this.pen.globalAlpha = alpha;
  }

  box(colour, x, y, width, height, alpha) {
    this.use(colour, alpha);
    this.pen.fillRect(x, y, width, height);
  }

  label(text, colour, x, y, room, font = `11px ${this.look('mono')}`, alpha = 1) {
    this.pen.font = font;
    this.use(colour, alpha);
    const fits = Math.floor(text.length * room / this.pen.measureText(text).width);
    this.pen.fillText(fits < text.length ? `${text.slice(0, fits - 1)}\u2026` : text, x, y);
  }

  drawSpans(lane) {
    const weight = (span) => this.story?.spans.has(span) ? 3 :
        this.strength(span) < 1 ? 0 : hueOf(span) === span.queue ? 1 : 2;
    const layers = [[], [], [], []];
    for (const span of lane.spans) {
      if (this.axis.x(span.first) > this.width) break;
      if (this.axis.x(span.last) >= GUTTER) layers[weight(span)].push(span);
    }
    for (const spans of layers) {
      const covered = [];
      for (const span of spans) {
        const left = Math.max(this.axis.x(span.first), GUTTER);
        const right = Math.max(Math.min(this.axis.x(span.last), this.width), left + 2);
        if (right < covered[span.row] + 1.5) continue;
        covered[span.row] = right;
        this.drawSpan(span, left, right - left);
      }
    }
  }

  drawSpan(span, x, width) {
    const y = this.middleOf(span.lane, span) - BAR / 2;
    const hue = hueOf(span);
    const strength = this.strength(span);
    const loud = hue !== span.queue;
    if (width > 6) {
      this.box('paper', x, y, width, BAR, 1);
      this.box(hue, x, y, width, BAR, strength * (loud ? 1 : 0.2));
      this.box(hue, x, y, 2, BAR, strength);
    } else {
      this.box(hue, x, y, width, BAR, strength * (loud ? 1 : 0.5));
    }
    if (width > 36) {
      const state = span.state === 'done' ? '' : `${span.state}: `;
      const what = span.queue === 'unexpected' ? 'unexpected ' : '';
      this.label(state + timesOf(span) + what + span.start.details, loud && strength === 1 ? 'paper' : 'ink',
                 x + 6, y + BAR / 2 + 0.5, width - 9, undefined, Math.max(strength, 0.35));
    }
    if (this.story?.spans.has(span)) {
      this.use('ink');
      this.pen.strokeRect(x - 0.5, y - 0.5, width + 1, BAR + 1);
    }
    this.targets.push({x, y, width, height: BAR, event: span.start});
  }

  // Each column shows the greatest depth that falls in it.
  drawDepths(lane) {
    const {pen, axis} = this;
    const floor = this.topOf(lane) + lane.height - 2;
    const unit = DEPTHS / Math.max(...lane.peak, 4);
    const first = Math.max(bisect(lane.depths, ({event}) => axis.x(event) > GUTTER) - 1, 0);
    const end = bisect(lane.depths, ({event}) => axis.x(event) > this.width);
    QUEUES.forEach((name, queue) => {
      if (lane.peak[queue] === 0) return;
      pen.beginPath();
      pen.moveTo(GUTTER, floor);
      let depth = 0;
      for (let i = first; i < end;) {
        const x = Math.max(Math.floor(axis.x(lane.depths[i].event)), GUTTER);
        pen.lineTo(x, floor - depth * unit);
        let greatest = 0;
        do {
          depth = lane.depths[i].sums[queue];
          greatest = Math.max(greatest, depth);
        } while (++i < end && axis.x(lane.depths[i].event) < x + 1);
        pen.lineTo(x, floor - greatest * unit);
        pen.lineTo(x + 1, floor - greatest * unit);
        if (i === end || axis.x(lane.depths[i].event) >= x + 2) pen.lineTo(x + 1, floor - depth * unit);
        else depth = greatest;
      }
      pen.lineTo(this.width, floor - depth * unit);
      pen.lineTo(this.width, floor);
      this.use(name, 0.28);
      pen.fill();
    });
  }

  drawArrows() {
    const arrows = new Map();
    for (const span of this.run.spans) {
      if (this.axis.x(span.first) > this.width) break;
      const arrow = this.arrowOf(span);
      if (!arrow || Math.max(arrow.x0, arrow.x1) < GUTTER) continue;
      if (Math.max(arrow.y0, arrow.y1) < 0 || Math.min(arrow.y0, arrow.y1) > this.height) continue;
      const lanes = this.run.lanes.length;
      const place = (Math.round(arrow.x0 / 6) * lanes + span.lane.index) * lanes + arrow.to.index;
      if (!(arrows.get(place)?.weight >= arrow.weight)) arrows.set(place, arrow);
    }
    const crowding = Math.min(Math.max(60 / arrows.size, 0.14), 0.75);
    for (const arrow of arrows.values()) {
      const colour = arrow.lost ? 'failed' : arrow.weight === 3 ? 'ink' : 'arrow';
      const alphas = [crowding * DIMMED, this.shown ? 0.75 : crowding, 1, 1];
      this.use(colour, alphas[arrow.weight]);
      this.drawArrow(arrow);
    }
  }

  // A transmit that was never seen at its target stops half way there.
  arrowOf(span) {
    const lost = !span.arrival;
    const to = lost ? span.target : span.arrival.lane;
    if (!to || (lost && (!this.run.seesArrivals || span.state === 'refused'))) return null;
    const x0 = this.axis.x(span.start);
    const down = to.index >= span.lane.index ? 1 : -1;
    const y0 = this.middleOf(span.lane, span) + down * BAR / 2;
    const y1 = this.middleOf(to, span.arrival?.span) - down * BAR / 2;
    return {
      to, lost, x0, y0,
      x1: lost ? x0 + 14 : this.axis.x(span.arrival),
      y1: lost ? (y0 + y1) / 2 : y1,
      weight: this.story?.spans.has(span) ? 3 : this.strength(span) < 1 ? 0 : lost ? 2 : 1,
    };
  }

  drawArrow({x0, y0, x1, y1, lost, weight}) {
    const {pen} = this;
    pen.lineWidth = weight >= 2 ? 1.6 : 1;
    pen.setLineDash(lost ? [4, 3] : []);
    pen.beginPath();
    pen.moveTo(x0, y0);
    pen.lineTo(x1, y1);
    pen.stroke();
    pen.setLineDash([]);
    if (lost) return this.drawCross(x1, y1, 4);
    const angle = Math.atan2(y1 - y0, x1 - x0);
    pen.beginPath();
    pen.moveTo(x1, y1);
    for (const side of [-0.4, 0.4]) {
      pen.lineTo(x1 - 7 * Math.cos(angle + side), y1 - 7 * Math.sin(angle + side));
    }
    pen.fill();
  }

  drawCross(x, y, size) {
    const {pen} = this;
    pen.lineWidth = 2;
    pen.beginPath();
    for (const side of [-size, size]) {
      pen.moveTo(x - size, y - side);
      pen.lineTo(x + size, y + side);
    }
    pen.stroke();
  }

  drawMarks(lane) {
    const {pen} = this;
    const y = this.topOf(lane) + MARKS / 2;
    const latest = {};
    for (const event of lane.marks) {
      const x = this.axis.x(event);
      const mark = markOf(event);
      const strength = this.strength(event);
      if (x < GUTTER || x > this.width || x < latest[mark + strength] + 4) continue;
      latest[mark + strength] = x;
      this.use(mark, strength);
      if (mark === 'crash') {
        this.drawCross(x, y, 5);
      } else {
        pen.beginPath();
        if (mark === 'fault') {
          for (const [dx, dy] of [[0, -6], [6, 0], [0, 6], [-6, 0]]) pen.lineTo(x + dx, y + dy);
        } else {
          pen.arc(x, y, mark === 'refuse' ? 2.5 : 4.5, 0, 2 * Math.PI);
        }
        pen.fill();
      }
      this.targets.push({x: x - 4, y: y - 7, width: 8, height: 14, event});
    }
  }

  drawName(lane) {
    const top = this.topOf(lane);
    this.box('panel', 0, top, GUTTER, lane.height, 1);
    this.box('rule', 0, top + lane.height - 1, this.width, 1, 1);
    this.label(lane.name, 'ink', 16, top + MARKS, GUTTER - 24, `600 13px ${this.look('sans')}`);
    const y = top + lane.height - 12;
    const font = `10px ${this.look('sans')}`;
    this.label('queues', 'faint', 16, y, 42, font);
    QUEUES.forEach((name, queue) =>
        this.label(String(lane.peak[queue]), name, 58 + 24 * queue, y, 24, font));
  }

  drawRuler(ticks) {
    const font = `11px ${this.look('sans')}`;
    this.box('paper', 0, 0, this.width, RULER, 1);
    this.box('rule', 0, RULER - 1, this.width, 1, 1);
    const clock = this.run.virtualTime ? 'virtual time' : 'time';
    this.label(this.axis.field === 'ns' ? clock : 'event', 'faint', 16, RULER / 2, GUTTER, font);
    for (const {x, label} of ticks) {
      if (x < this.width - 40) this.label(label, 'faint', x + 3, RULER / 2, 110, font);
    }
    let latest = -Infinity;
    let flagsEnd = -Infinity;
    for (const event of this.run.reports) {
      const x = this.axis.x(event);
      if (x < GUTTER || x > this.width || x < latest + 2) continue;
      latest = x;
      const id = headlineOf(event).match(/^\w+\[([^\]]{1,40})\]/)?.[1] ?? 'report';
      this.pen.font = font;
      const width = this.pen.measureText(id).width + 12;
      const warns = markOf(event) === 'warning';
      const left = x + width > this.width ? x + 1 - width : x - 1;
      this.box(markOf(event), x - 1, 4, 2, this.height, this.strength(event) * (warns ? 0.35 : 1));
      if (warns && left < flagsEnd) continue;
      flagsEnd = left + width;
      this.box(markOf(event), left, 4, width, 17, 1);
      this.label(id, 'paper', left + 6, 13, width, font);
      this.targets.push({x: left, y: 4, width, height: 17, event});
    }
  }
}

// The whole run in a strip: how busy it was, what stands out, and what is in view.
function drawOverview(canvas, {run, axis, listed}) {
  const {pen, width, height, look} = prepareCanvas(canvas);
  const xOf = (value) => Math.floor(GUTTER + MARGIN + value / axis.total * axis.room);
  const counts = new Uint32Array(width + 1);
  const marks = new Map();
  for (const event of listed) {
    const x = xOf(event[axis.field]);
    counts[x]++;
    const mark = KINDS.Pending.has(event) ? 'pending' : markOf(event);
    if (mark && mark !== 'refuse') marks.set(x, mark);
  }
  const most = counts.reduce((a, b) => Math.max(a, b), 1);
  pen.font = `11px ${look('sans')}`;
  pen.fillStyle = look('faint');
  pen.fillText('whole run', 16, height / 2);
  pen.fillStyle = look('rule');
  counts.forEach((count, x) => count && pen.fillRect(x, height, 1, -3 - count / most * 10));
  for (const [x, mark] of marks) {
    pen.fillStyle = look(mark);
    pen.fillRect(x, 6, 3, height - 12);
  }
  if (axis.length === axis.total || run.events.length === 0) return;
  const frame = [xOf(axis.from) + 0.5, 1.5, Math.max(xOf(axis.length) - xOf(0), 3), height - 3];
  pen.fillStyle = pen.strokeStyle = look('transmit');
  pen.strokeRect(...frame);
  pen.globalAlpha = 0.15;
  pen.fillRect(...frame);
}
