// Uses the page as a person would. The address's fragment names the checks.

function expect(actual, wanted) {
  const met = wanted instanceof RegExp ? wanted.test(actual) : actual === wanted;
  if (!met) throw new Error(`wanted ${wanted}, and got ${actual}`);
}

const rows = () => [...document.querySelectorAll('#rows .row')];
const details = () => byId('details').textContent;
const button = (name) =>
    [...document.querySelectorAll('button')].find((each) => each.textContent.startsWith(name));

function type(text) {
  byId('filter').value = text;
  byId('filter').dispatchEvent(new Event('input'));
}

function boxOf(event) {
  draw();
  const box = chart.targets.findLast((target) => target.event === event);
  return {x: box.x + box.width / 2, y: box.y + box.height / 2};
}

function point(kind, {x, y}, more) {
  const {left, top} = byId('chart').getBoundingClientRect();
  const Kind = kind === 'wheel' ? WheelEvent : MouseEvent;
  byId('chart').dispatchEvent(new Kind(kind, {clientX: left + x, clientY: top + y, ...more}));
}

// How many pixels of the picture have one of the page's colours.
function pixelsOf(colour) {
  draw();
  const {width, height} = byId('chart');
  const pixels = new Uint32Array(chart.pen.getImageData(0, 0, width, height).data.buffer);
  const [red, green, blue] = chart.look(colour).match(/\w\w/g);
  const wanted = parseInt(`ff${blue}${green}${red}`, 16);
  return pixels.filter((pixel) => pixel === wanted).length;
}

const CHECKS = {
  small() {
    expect(byId('summary').textContent, /^2 ranks . 5 operations . 9 .s of virtual time$/);
    expect(details(), /Errors.*error\[hang\].*Faults.*drop tsend.*Pending at the end.*0x10/);
    for (const colour of ['pending', 'failed', 'fault']) expect(pixelsOf(colour) > 30, true);
    const [delivered, lost] = run.spans.map((span) => chart.arrowOf(span)).filter(Boolean);
    expect(delivered.to.name, 'server');
    expect(lost.lost, true);

    point('pointermove', boxOf(run.events[15]));
    expect(byId('tip').textContent, /server\/ep0 #2/);
    point('click', boxOf(run.events[15]));
    expect(details(), /server\/ep0 #2pendingNo message ever matched it/);
    point('click', boxOf(run.events[16]));
    expect(details(), /server waits for tag 0x10/);
    point('click', boxOf(run.events[2]));
    expect(details(), /warning\[truncated\].*fi_tsend.*unexpected.*fi_trecv.*match.*FI_ETRUNC/);
    document.dispatchEvent(new KeyboardEvent('keydown', {key: 'ArrowDown'}));
    expect(view.chosen.type, 'unexpected');

    type('SERVER trecv 0x1');
    expect(rows().length, 4);
    expect(pixelsOf('pending'), 0);
    type('(');
    expect(byId('rows').textContent, 'No events to show.');
    type('');
    button('Pending').click();
    expect(rows().length, 2);
    button('Time').click();
    expect(view.axis.ticks().at(-1).label, /s$/);
  },

  markup() {
    for (const event of run.events) {
      choose(event);
      expect(document.querySelector('img'), null);
    }
    choose(null);
    for (const id of ['title', 'rows', 'details']) expect(byId(id).textContent, /<img src=x/);
    expect(document.querySelector('img'), null);
    expect(window.ran, undefined);
  },

  empty() {
    button('Fit').click();
    draw();
    expect(byId('rows').textContent, 'No events to show.');
  },

  // What a frame costs must not grow with the run.
  large() {
    expect(run.events.length > 100000, true);
    expect(document.querySelectorAll('*').length < 600, true);
    expect(chart.targets.length < 8000, true);
    point('wheel', {x: 500, y: 100}, {deltaY: -900});
    expect(view.axis.length < run.events.length / 10, true);

    byId('list').scrollTop = byId('list').scrollHeight;
    byId('list').dispatchEvent(new Event('scroll'));
    expect(rows().at(-1).textContent, /^100,006/);
    type('tag 0x1234');
    expect(rows().length, 5);
    type('');
    button('Pending').click();
    expect(rows().length, 1);
    rows()[0].click();
    expect(details(), /tag 0x4e20/);
    expect(pixelsOf('pending') > 100, true);
  },
};

const verdict = document.createElement('output');
try {
  CHECKS[location.hash.slice(1)]();
  verdict.textContent = 'passed';
} catch (error) {
  verdict.textContent = error.stack.replaceAll('\n', ' ');
}
document.body.append(verdict);
