// What is chosen, filtered and in view, and how the user changes that.

const byId = (id) => document.getElementById(id);
const run = loadRun(JSON.parse(byId('data').textContent));
const view = {
  run,
  axis: new Axis(run.events),
  kind: 'All',
  listed: run.events,
  shown: null,
  chosen: null,
  story: null,
};
const list = new EventList(byId('list'), byId('list-extent'), byId('rows'), (event) => choose(event));
let chart = null;
let frameIsDue = false;

function draw() {
  frameIsDue = false;
  byId('chart').style.height = `${byId('lanes').clientHeight}px`;
  view.axis.width = byId('chart').clientWidth;
  chart = new Chart(byId('chart'), view, byId('lanes').scrollTop);
  drawOverview(byId('overview'), view);
}

function redraw() {
  if (!frameIsDue) requestAnimationFrame(draw);
  frameIsDue = true;
}

// With null, the summary of the run.
function choose(event, {reveal = true} = {}) {
  view.chosen = event;
  view.story = event && storyOf(event);
  byId('details').replaceChildren(...event ? detailsOf(view, choose) : summaryOf(run, choose));
  if (event) list.reveal(view.listed, event);
  if (event && reveal) {
    view.axis.reveal(event);
    const lanes = byId('lanes');
    const top = (event.lane?.top ?? lanes.scrollTop) - lanes.scrollTop;
    if (top < 0 || top + RULER + event.lane?.height > lanes.clientHeight) lanes.scrollTop += top;
  }
  list.draw(view);
  redraw();
}

function applyFilter() {
  view.listed = filterEvents(run.events, view.kind, byId('filter').value);
  view.shown = view.listed.length === run.events.length ? null :
      new Set(view.listed.flatMap((event) => [event, event.span, event.span?.pool, event.sender]));
  byId('list').scrollTop = 0;
  list.draw(view);
  redraw();
}

function press(button) {
  for (const other of button.parentNode.children) {
    other.setAttribute('aria-pressed', other === button);
  }
}

function zoom(factor, around) {
  view.axis.zoom(factor, around);
  redraw();
}

function pan(pixels) {
  view.axis.show(view.axis.from + pixels / view.axis.scale, view.axis.length);
  redraw();
}

function setUpHeader() {
  document.title = `${run.name} \u00b7 fi_sim view`;
  byId('name').textContent = run.name;
  byId('title').textContent = run.title;
  byId('summary').textContent = [
    formatCount(run.lanes.length, 'rank'),
    formatCount(run.spans.filter((span) => span.queue !== 'unexpected').length, 'operation'),
    formatTime(run.events.at(-1)?.ns ?? 0) + (run.virtualTime ? ' of virtual time' : ''),
  ].join(' \u00b7 ');
  byId('cut-short').hidden = !run.cutShort;
  byId('cut-short').textContent = `${run.cutShort} What looks pending here may have ended later.`;
}

function setUpToolbar() {
  for (const [kind, {hue, has}] of Object.entries(KINDS)) {
    const count = run.events.filter(has).length;
    const button = element('button', '', kind, element('b', count && hue || '', formatCount(count)));
    button.disabled = count === 0;
    button.onclick = () => {
      view.kind = kind;
      press(button);
      applyFilter();
    };
    byId('kinds').append(button);
  }
  press(byId('kinds').firstChild);
  byId('filter').oninput = applyFilter;
  for (const [id, field] of [['by-order', 'index'], ['by-time', 'ns']]) {
    byId(id).onclick = () => {
      press(byId(id));
      view.axis.measureBy(field);
      redraw();
    };
  }
  byId('zoom-in').onclick = () => zoom(2);
  byId('zoom-out').onclick = () => zoom(0.5);
  byId('fit').onclick = () => zoom(0);
}

function showTip(event, pointer) {
  const tip = byId('tip');
  tip.hidden = !event;
  byId('chart').style.cursor = event ? 'pointer' : 'grab';
  if (!event) return;
  tip.textContent = `${subjectOf(event)} ${event.type}\n${headlineOf(event)}`.trim();
  tip.style.left = `${Math.min(pointer.clientX + 12, innerWidth - tip.offsetWidth - 8)}px`;
  tip.style.top = `${pointer.clientY + 16}px`;
}

function setUpPointer() {
  const canvas = byId('chart');
  const targetOf = (pointer) => chart.targetAt(pointer.offsetX, pointer.offsetY);
  let travelled = 0;
  canvas.onpointerdown = () => travelled = 0;
  canvas.onpointerleave = () => showTip(null);
  canvas.onpointermove = (pointer) => {
    showTip(pointer.buttons ? null : targetOf(pointer), pointer);
    if (!pointer.buttons) return;
    travelled += Math.abs(pointer.movementX) + Math.abs(pointer.movementY);
    byId('lanes').scrollTop -= pointer.movementY;
    pan(-pointer.movementX);
  };
  canvas.onclick = (pointer) => {
    if (travelled < 5) choose(targetOf(pointer) ?? null, {reveal: false});
  };
  canvas.addEventListener('wheel', (wheel) => {
    if (wheel.offsetX < GUTTER) return;  // Over the names, it scrolls the lanes.
    wheel.preventDefault();
    if (Math.abs(wheel.deltaX) > Math.abs(wheel.deltaY)) pan(wheel.deltaX);
    else zoom(Math.exp(-wheel.deltaY / 300), view.axis.valueAt(wheel.offsetX));
  }, {passive: false});

  const overview = byId('overview');
  overview.onpointerdown = overview.onpointermove = (pointer) => {
    if (!pointer.buttons) return;
    const {axis} = view;
    const length = axis.length === axis.total ? axis.total / 10 : axis.length;
    axis.show((pointer.offsetX - GUTTER - MARGIN) / axis.room * axis.total - length / 2, length);
    redraw();
  };
}

function setUpKeys() {
  const step = (by) => {
    const at = view.chosen?.index ?? -1;
    const next = bisect(view.listed, (event) => by > 0 ? event.index > at : event.index >= at);
    choose(view.listed[by > 0 ? next : next - 1] ?? view.chosen);
  };
  const actions = {
    'ArrowDown': () => step(1),
    'ArrowUp': () => step(-1),
    'ArrowLeft': () => pan(-120),
    'ArrowRight': () => pan(120),
    '+': () => zoom(2),
    '=': () => zoom(2),
    '-': () => zoom(0.5),
    '0': () => zoom(0),
    '/': () => byId('filter').focus(),
    'Escape': () => choose(null),
  };
  document.onkeydown = (key) => {
    if (key.target === byId('filter') || key.ctrlKey || key.metaKey || key.altKey) return;
    if (!Object.hasOwn(actions, key.key)) return;
    key.preventDefault();
    actions[key.key]();
  };
}

byId('lanes-extent').style.height = `${RULER + layOutLanes(run.lanes)}px`;
setUpHeader();
setUpToolbar();
setUpPointer();
setUpKeys();
byId('lanes').onscroll = redraw;
byId('list').onscroll = () => list.draw(view);
onresize = matchMedia('(prefers-color-scheme: dark)').onchange = () => {
  list.draw(view);
  redraw();
};
choose(null);
draw();
