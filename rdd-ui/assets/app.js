// Shows the page that the address names: from the server, or from what a report embeds.

const POLL_MS = 1000;
const TABS = {
  jobs: { title: 'Jobs', all: jobsPage, one: jobPage },
  stages: { title: 'Stages', all: stagesPage, one: stagePage },
  cache: { title: 'Cache', all: cachePage },
  executors: { title: 'Executors', all: executorsPage },
  failures: { title: 'Failures', all: failuresPage },
};

const byId = (id) => document.getElementById(id);
/** The answer to every route: from the start in a report, and once the program has ended. */
let snapshot = byId('answers') && JSON.parse(byId('answers').textContent);
/** What is on screen. */
let shown = null;
/** Rows must not move from under a click. */
let isPressed = false;

async function load(route) {
  // The last run of a stage is there under its id alone.
  if (snapshot) return snapshot[route] ?? snapshot[route.replace(/^(stages\/\d+)\/\d+$/, '$1')] ?? null;
  const response = await fetch(`api/${route}`);
  return response.status === 404 ? null : response.json();
}

/** A server whose context has ended waits for a page that is watching, until it is done. */
async function loadApp() {
  if (snapshot) return snapshot.app;
  const app = await load('app?watching');
  if (!app.end) return app;
  const all = await load('snapshot');
  await load('app?done');
  snapshot = all;
  return all.app;
}

function currentRoute() {
  const [, tab, id] = /^#\/(\w+)(?:\/(\d+(?:\/\d+)?))?$/.exec(location.hash) ?? [];
  if (!Object.hasOwn(TABS, tab)) return 'jobs';
  return id && TABS[tab].one ? `${tab}/${id}` : tab;
}

async function refresh() {
  const route = currentRoute();
  let latest;
  try {
    latest = { route, app: { ...(await loadApp()), live: !snapshot }, data: await load(route) };
  } catch {
    if (!shown) return showState('gone', 'The program cannot be reached');
    latest = { ...shown, app: { ...shown.app, live: false, isGone: true } };
  }
  if (route !== currentRoute()) return;
  const isNewPage = latest.route !== shown?.route;
  shown = latest;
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
  const { jobs_started: started, jobs_succeeded: succeeded, jobs_failed: failed, jobs_cancelled: cancelled } = app.counts;
  const isCutShort = !app.live && !app.isGone && started > succeeded + failed + cancelled;
  const notes = [...app.notes,
    app.isGone && 'The program was killed, or cannot be reached. This is the last that it said.',
    isCutShort && 'The log ends during a job: the program was killed, or still runs.'];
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
  else showState('report', `${app.master} · ${started} · ran ${duration(app.now_us)}`);
  document.title = `${app.name} · rdd`;
  patch(byId('name'), [new Text(app.name)]);
  patch(byId('tabs'), Object.entries(TABS).map(([tab, { title }]) =>
    html('a', { href: `#/${tab}`, 'aria-current': tab === current && 'page' }, title,
      tab === 'failures' && app.counts.failures > 0 && html('span', 'pill', count(app.counts.failures)))));
}

async function poll() {
  try {
    // A hidden page only looks out for the end.
    if (document.hidden && shown) await loadApp().catch(() => null);
    if (!document.hidden || !shown || snapshot) await refresh();
  } finally {
    if (!snapshot) setTimeout(poll, POLL_MS);
  }
}

window.addEventListener('pointerdown', (event) => { isPressed = event.button === 0; });
for (const type of ['pointerup', 'pointercancel']) {
  // The click comes after the release.
  window.addEventListener(type, () => setTimeout(() => { isPressed = false; if (shown) draw(); }));
}
window.addEventListener('hashchange', refresh);
poll();
