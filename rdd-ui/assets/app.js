// Shows the page that the address names: from the server, or from what a report embeds.

const POLL_MS = 1000;
/** At most this part of the time goes into fetching copies of all answers. */
const COPY_SHARE = 50;
const TABS = {
  jobs: { title: 'Jobs', all: jobsPage, one: jobPage },
  stages: { title: 'Stages', all: stagesPage, one: stagePage },
  cache: { title: 'Cache', all: cachePage },
  executors: { title: 'Executors', all: executorsPage },
  failures: { title: 'Failures', all: failuresPage },
};

const byId = (id) => document.getElementById(id);
const isReport = byId('answers') !== null;
/** The latest answer to each route, for when the program is gone. A report has no others. */
let answers = isReport ? JSON.parse(byId('answers').textContent) : {};
let nextCopy = 0;
/** What is on screen. */
let shown = null;
/** Rows must not move from under a click. */
let isPressed = false;

async function ask(route) {
  const response = await fetch(`api/${route}`);
  return response.status === 404 ? null : response.json();
}

/** Brings the answers to `app` and to a route up to date, with whichever run now has the port. */
async function fetchNews(route) {
  const app = await ask('app?watching');
  const isKnown = app.started_unix_ms === answers.app?.started_unix_ms && app.end?.time_us === answers.app.end?.time_us;
  if (!isKnown || (!app.end && performance.now() > nextCopy)) {
    const start = performance.now();
    answers = await ask('snapshot');
    nextCopy = performance.now() + COPY_SHARE * (performance.now() - start);
  } else if (!app.end) {
    answers.app = app;
    if (route) answers[route] = await ask(route);
  }
  // A server whose context has ended waits for a page that is watching, until it is done.
  if (answers.app.end) await ask('app?done');
}

/** The last run of a stage is in a copy under its id alone. */
const answerTo = (route) => answers[route] ?? answers[route.replace(/^(stages\/\d+)\/\d+$/, '$1')];

function currentRoute() {
  const [, tab, id] = /^#\/(\w+)(?:\/(\d+(?:\/\d+)?))?$/.exec(location.hash) ?? [];
  if (!Object.hasOwn(TABS, tab)) return 'jobs';
  return id && TABS[tab].one ? `${tab}/${id}` : tab;
}

async function refresh() {
  const route = currentRoute();
  const isReachable = !isReport && (await fetchNews(route).then(() => true, () => false));
  if (!answers.app) return showState('gone', 'The program cannot be reached');
  if (route !== currentRoute()) return;
  const isNewPage = route !== shown?.route;
  const goesOn = !isReport && !answers.app.end;
  shown = { route, app: { ...answers.app, live: goesOn && isReachable, isGone: goesOn && !isReachable }, data: answerTo(route) };
  if (isNewPage) byId('page').replaceChildren();
  if (isNewPage || !isPressed) draw();
  if (isNewPage) window.scrollTo(0, 0);
}

function draw() {
  const { route, app, data } = shown;
  const [tab, id] = route.split('/');
  showHeader(app, tab);
  const view = data ? TABS[tab][id ? 'one' : 'all'](app, data) : nothing('This is not in the history, or no longer.');
  patch(byId('page'), [html('div', { 'data-route': route }, notices(app, tab), view)]);
}

function notices(app, tab) {
  const notes = [...app.notes,
    app.isGone && 'The program was killed, or cannot be reached. This is the last that it said.',
    isReport && !app.end &&
      `The log has no end: the program was killed, called exit, or still runs. Its last sign of life was at ${clockTime(app, app.now_us)}.`];
  return html('div', 'notices', notes.filter(Boolean).map((note) => html('p', 'note', note)),
    (tab === 'failures' || shown.route === 'jobs') && app.end?.error && errorBox(`The program ended after this error:\n${app.end.error}`));
}

function showState(kind, text) {
  byId('state').className = kind;
  patch(byId('state'), [new Text(text)]);
}

function showHeader(app, current) {
  const started = new Date(app.started_unix_ms).toLocaleString();
  if (app.isGone) showState('gone', 'The program cannot be reached');
  else if (app.live) showState('live', `${app.master} · up ${duration(Math.floor(app.now_us / 1e6) * 1e6)}`);
  else if (app.end) showState('ended', `${app.master} · ${started} · ended after ${duration(app.now_us)}`);
  else showState('report', `${app.master} · ${started} · ran for at least ${duration(app.now_us)}`);
  document.title = `${app.name} · rdd`;
  patch(byId('name'), [new Text(app.name)]);
  patch(byId('tabs'), Object.entries(TABS).map(([tab, { title }]) =>
    html('a', { href: `#/${tab}`, 'aria-current': tab === current && 'page' }, title,
      tab === 'failures' && app.counts.failures > 0 && html('span', 'pill', count(app.counts.failures)))));
}

async function poll() {
  try {
    // A hidden page draws nothing, but must not miss the end.
    await (document.hidden && shown ? fetchNews().catch(() => null) : refresh());
  } finally {
    if (!isReport) setTimeout(poll, POLL_MS);
  }
}

window.addEventListener('pointerdown', (event) => { isPressed = event.button === 0; });
for (const type of ['pointerup', 'pointercancel']) {
  // The click comes after the release.
  window.addEventListener(type, () => setTimeout(() => { isPressed = false; if (shown) draw(); }));
}
window.addEventListener('hashchange', refresh);
poll();
