// The list of events and the details. All that comes from the run goes into
// the page through `element`, and so stays text.

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

const LIST_ROW = 22;
// Browsers cannot scroll an element that is much taller.
const TALLEST = 8e6;

// Only the rows that are in sight exist.
class EventList {
  constructor(viewport, extent, rows, choose) {
    Object.assign(this, {viewport, extent, rows, choose});
  }

  // How many rows fit, and how many pixels of scrolling move on by one.
  measure(count) {
    const fit = Math.max(Math.floor(this.viewport.clientHeight / LIST_ROW), 1);
    const beyond = Math.max(count - fit, 0);
    const step = Math.min(LIST_ROW, TALLEST / Math.max(beyond, 1));
    this.extent.style.height = `${this.viewport.clientHeight + beyond * step}px`;
    return {fit, step, first: Math.min(Math.round(this.viewport.scrollTop / step), beyond)};
  }

  reveal(listed, event) {
    const {fit, step, first} = this.measure(listed.length);
    const row = bisect(listed, (other) => other.index >= event.index);
    if (row < first || row >= first + fit) this.viewport.scrollTop = (row - (fit >> 1)) * step;
  }

  draw({listed, chosen, story}) {
    const {fit, first} = this.measure(listed.length);
    const related = new Set(story?.events);
    this.rows.replaceChildren(...listed.slice(first, first + fit).map((event) => {
      const emphasis = event === chosen ? 'chosen' : related.has(event) ? 'related' : '';
      const row = element('div', `row ${emphasis}`,
          element('span', 'when', formatCount(event.index)),
          element('span', 'when', formatTime(event.ns, 6)),
          element('span', '', subjectOf(event)),
          element('span', `type ${hueOfEvent(event)}`, event.type),
          element('span', '', headlineOf(event)));
      row.onclick = () => this.choose(event);
      return row;
    }));
    if (listed.length === 0) this.rows.append(element('p', '', 'No events to show.'));
  }
}

function hueOfEvent(event) {
  return markOf(event) || (event.span ? hueOf(event.span) : '');
}

const MOST_ITEMS = 40;

// A heading and the first few of `items`; nothing if there are none.
function section(heading, items, draw) {
  if (items.length === 0) return [];
  const more = items.length - MOST_ITEMS;
  return [
    element('h3', '', heading),
    ...items.slice(0, MOST_ITEMS).map(draw),
    ...more > 0 ? [element('p', '', `and ${formatCount(more)} more`)] : [],
  ];
}

function item(event, choose, chosen) {
  const caption = [subjectOf(event), event.type, formatTime(event.ns, 6)];
  const button = element('button', `item ${hueOfEvent(event)} ${event === chosen ? 'chosen' : ''}`,
      element('small', '', caption.filter(Boolean).join(' \u00b7 ')), (event.span?.start === event ? timesOf(event.span) : '') + headlineOf(event));
  button.onclick = () => choose(event);
  return button;
}

function depthTable(heading, rows) {
  const row = (cell, values) => element('tr', '', ...values.map((value) => element(cell, '', value)));
  const [title, ...body] = section(heading, rows, ([name, depths]) =>
      row('td', [name, ...depths.map((depth) => formatCount(depth))]));
  if (!title) return [];
  return [
    title,
    element('table', '', row('th', ['endpoint', ...QUEUES]), ...body.slice(0, MOST_ITEMS)),
    ...body.slice(MOST_ITEMS),
  ];
}

function summaryOf(run, choose) {
  const of = (kind) => run.events.filter(KINDS[kind].has);
  const draw = (event) => item(event, choose);
  const parts = [
    ...section('Errors', run.reports.filter((event) => markOf(event) === 'report'), draw),
    ...section('Faults', of('Faults'), draw),
    ...section('Pending at the end, or refused and never retried; latest first',
               of('Pending').filter((event) => !event.span.pool).reverse(), draw),
    ...section('Failed', of('Failed'), draw),
    ...section('Warnings', run.reports.filter((event) => markOf(event) === 'warning'), draw),
  ];
  const greatest = ([, depths]) => Math.max(...depths);
  return [
    element('h2', '', 'This run'),
    element('p', '', parts.length > 0 ? 'Click anything for its story.' :
        'Nothing failed, and nothing was left pending.'),
    ...parts,
    ...depthTable('Peak queue depths', [...run.peaks].sort((a, b) => greatest(b) - greatest(a))),
  ];
}

function explain(span, run) {
  if (span.state === 'refused') return 'The provider never accepted it.';
  if (span.queue === 'transmit' && !span.arrival && run.seesArrivals) {
    return 'It was never seen at its target.';
  }
  if (span.state !== 'pending') return `It took ${formatTime(span.last.ns - span.first.ns)}.`;
  if (span.queue === 'unexpected') return 'It arrived, and no receive ever matched it.';
  const unmatched = span.queue === 'receive' && run.seesArrivals &&
      !span.events.some((event) => event.type === 'match');
  return unmatched ? 'No message ever matched it.' : 'No completion was read for it.';
}

function detailsOf({run, chosen, story}, choose) {
  const back = element('button', 'back', '\u2190 This run');
  back.onclick = () => choose(null);
  const heading = element('h2', '', subjectOf(chosen) || chosen.type);
  const {span} = chosen;
  if (span) heading.append(element('span', `state ${hueOf(span)}`, span.state));
  const reports = story.events.filter((event) => event.type === 'report');
  return [
    back,
    heading,
    ...span ? [element('p', '', explain(span, run))] : [],
    ...section('Report', reports, (event) => element('pre', markOf(event), event.details)),
    ...section('Story', story.events.filter((event) => event.type !== 'report'),
               (event) => item(event, choose, chosen)),
    ...depthTable('Queue depths at this event',
                  run.peaks.has(chosen.object) ? [[chosen.object, chosen.depths]] : []),
  ];
}
