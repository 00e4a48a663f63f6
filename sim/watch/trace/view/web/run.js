// The run that the page shows, as objects that refer to each other.
'use strict';

const QUEUES = ['transmit', 'receive', 'unexpected'];

function loadRun(data) {
  const text = (number) => data.texts[number];
  const lanes = data.lanes.map((name, index) => (
      {index, name: text(name), spans: [], marks: [], depths: [], peak: [0, 0, 0]}));
  const spans = data.spans.map(() => ({events: []}));
  const events = data.events.map((row, index) => {
    const [ns, type, object, number, details, failed, lane, span, sender] = row;
    return {
      index, ns, number, failed,
      type: text(type), object: text(object), details: text(details),
      lane: lanes[lane], span: spans[span], sender: spans[sender],
      depths: row.slice(-QUEUES.length),
    };
  });
  data.spans.forEach(([queue, state, first, start, last, target, arrival], i) => {
    const span = Object.assign(spans[i], {
      queue: text(queue), state: text(state), lane: events[first].lane,
      first: events[first], start: events[start], last: events[last],
      target: lanes[target], arrival: events[arrival],
    });
    span.lane.spans.push(span);
  });
  for (const event of events) {
    event.span?.events.push(event);
    event.sender?.events.push(event);
    if (markOf(event)) event.lane?.marks.push(event);
  }
  for (const lane of lanes) gatherIdle(lane);
  return {
    name: text(data.name), title: text(data.title), cutShort: text(data.cutShort),
    virtualTime: data.virtualTime, seesArrivals: data.seesArrivals,
    lanes, spans, events, peaks: addUpDepths(events),
    reports: events.filter((event) => event.type === 'report'),
  };
}

// Programs post pools of like receives that no message ever needs. The first of
// a pool stands for all, with their `count`.
function gatherIdle(lane) {
  const pools = new Map();
  for (const span of lane.spans) {
    span.count = 1;
    if (span.queue !== 'receive' || !['pending', 'cancelled'].includes(span.state)) continue;
    if (span.events.some((event) => event.type === 'match')) continue;
    const key = [span.start.object, span.start.details, span.state].join('\n');
    const first = pools.get(key);
    if (first && !(first.last?.index < span.first.index)) {
      first.count++;
      span.pool = first;
    } else {
      pools.set(key, span);
    }
  }
  lane.spans = lane.spans.filter((span) => !span.pool);
}

function timesOf(span) {
  return span?.count > 1 ? `${formatCount(span.count)} \u00d7 ` : '';
}

// Gives each lane the depths of its endpoints together, at each change.
// Returns the greatest depths of each endpoint.
function addUpDepths(events) {
  const latest = new Map();
  const peaks = new Map();
  const empty = [0, 0, 0];
  const greater = (a, b) => a.map((depth, queue) => Math.max(depth, b[queue]));
  for (const event of events) {
    const {lane, object, depths} = event;
    const before = latest.get(object) ?? empty;
    if (!lane || depths.every((depth, queue) => depth === before[queue])) continue;
    const sums = (lane.depths.at(-1)?.sums ?? empty)
        .map((sum, queue) => sum + depths[queue] - before[queue]);
    lane.depths.push({event, sums});
    lane.peak = greater(lane.peak, sums);
    latest.set(object, depths);
    peaks.set(object, greater(peaks.get(object) ?? empty, depths));
  }
  return peaks;
}

// What an event stands out as, if it does.
function markOf(event) {
  if (event.type === 'report') {
    return /^(fi_sim: )?warning/.test(event.details) ? 'warning' : 'report';
  }
  if (event.failed) return 'failed';
  return ['fault', 'crash', 'refuse'].includes(event.type) ? event.type : '';
}

// A post that was told "try again", and never got in, is as good as pending.
function isStuck(span) {
  return span.state === 'pending' || (span.state === 'refused' && !span.last.failed);
}

function hueOf(span) {
  if (isStuck(span)) return 'pending';
  return span.state === 'failed' || span.state === 'refused' ? 'failed' : span.queue;
}

// All the events of an event's operation, at both ends.
function storyOf(event) {
  const spans = new Set([event.span, event.span?.pool, event.sender]);
  spans.delete(undefined);
  for (const other of event.span?.events ?? []) {
    // A multi-receive buffer has many senders, and each has a story of its own.
    if (other.sender && !event.sender) spans.add(other.sender);
  }
  for (const span of [...spans]) {
    for (const other of span.events) if (other.span) spans.add(other.span);
  }
  const events = new Set([event, ...[...spans].flatMap((span) => span.events)]);
  return {spans, events: [...events].sort((a, b) => a.index - b.index)};
}

function subjectOf(event) {
  return event.number ? `${event.object} #${event.number}` : event.object;
}

function headlineOf(event) {
  return event.details.split('\n', 1)[0].replace(/^fi_sim: /, '');
}

function formatCount(count, noun) {
  const number = count.toLocaleString('en-US');
  return noun ? `${number} ${noun}${count === 1 ? '' : 's'}` : number;
}

function formatTime(ns, digits = 4) {
  const [unit, size] =
      [['s', 1e9], ['ms', 1e6], ['\u00b5s', 1e3]].find(([, size]) => ns >= size) ?? ['ns', 1];
  return `${Number((ns / size).toPrecision(digits))} ${unit}`;
}

// The buttons beside the filter: what each counts and shows.
const KINDS = {
  All: {has: () => true},
  Pending: {hue: 'pending', has: (event) => event.span?.start === event && isStuck(event.span)},
  Failed: {hue: 'failed', has: (event) => Boolean(event.failed)},
  Faults: {hue: 'fault', has: (event) => event.type === 'fault' || event.type === 'crash'},
  Reports: {hue: 'report', has: (event) => event.type === 'report'},
};

// The events of `kind` that have every word of `query`, in their own text or in
// that of their operation's post. A word that ends in a digit finds no longer
// number: "0x1" is not in "0x10".
function filterEvents(events, kind, query) {
  const words = query.split(/\s+/).filter(Boolean).map((word) => new RegExp(
      word.replace(/[^\w]/g, '\\$&') + (/^0x.|\d$/i.test(word) ? '(?![0-9a-f])' : ''), 'i'));
  const textOf = (event) => event.text ??=
      `${subjectOf(event)} ${event.type} ${event.details} ${event.span?.start.details ?? ''}`;
  return events.filter((event) =>
      KINDS[kind].has(event) && words.every((word) => word.test(textOf(event))));
}
