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
const embedded = byId('answers') && JSON.parse(byId('answers').textContent);
/** What is on screen, so that an unchanged page is left alone and its text can be selected. */
const onScreen = { route: null, content: null, tabs: null };

async function load(route) {
  if (embedded) return embedded[route] ?? null;
  const response = await fetch(`api/${route}`);
  return response.status === 404 ? null : response.json();
}

function currentRoute() {
  const [, tab, id] = /^#\/(\w+)(?:\/(\d+))?$/.exec(location.hash) ?? [];
  if (!Object.hasOwn(TABS, tab)) return 'jobs';
  return id && TABS[tab].one ? `${tab}/${id}` : tab;
}

async function refresh() {
  const route = currentRoute();
  const answers = await Promise.all([load('app'), load(route)]).catch(() => null);
  if (!answers) return showState('gone', 'The program has ended, or cannot be reached');
  if (route !== currentRoute()) return;
  const [{ now_us: now, ...rest }, data] = answers;
  const app = { ...rest, live: !embedded };
  const started = new Date(app.started_unix_ms).toLocaleString();
  if (app.live) showState('live', `${app.master} · up ${duration(Math.floor(now / 1e6) * 1e6)}`);
  else showState('report', `${app.master} · ${started} · ran ${duration(now)}`);
  showTabs(app, route.split('/')[0]);
  showPage(app, route, data);
}

function showState(kind, text) {
  Object.assign(byId('state'), { className: kind, textContent: text });
}

function showTabs(app, current) {
  const tabs = JSON.stringify([current, app.name, app.failures]);
  if (tabs === onScreen.tabs) return;
  onScreen.tabs = tabs;
  document.title = `${app.name} · rdd`;
  byId('name').textContent = app.name;
  byId('tabs').replaceChildren(...Object.entries(TABS).map(([tab, { title }]) =>
    html('a', { href: `#/${tab}`, 'aria-current': tab === current && 'page' }, title,
      tab === 'failures' && app.failures > 0 && html('span', 'pill', count(app.failures)))));
}

function showPage(app, route, data) {
  const [tab, id] = route.split('/');
  // The page of one job or stage does not depend on the totals, which change all the time.
  const content = JSON.stringify([route, data, id ?? app]);
  if (content === onScreen.content) return;
  const page = byId('page');
  const isSamePage = route === onScreen.route;
  const boxes = () => [...page.querySelectorAll('[data-name]')];
  const scrolled = new Map(boxes().map((box) => [box.dataset.name, [box.scrollLeft, box.scrollTop]]));
  const view = data ? TABS[tab][id ? 'one' : 'all'](app, data) : nothing('This is not in the history, or no longer.');
  page.replaceChildren(html('div', { 'data-route': route }, app.notes.map((note) => html('p', 'note', note)), view));
  if (isSamePage) boxes().forEach((box) => box.scrollTo(...(scrolled.get(box.dataset.name) ?? [0, 0])));
  else window.scrollTo(0, 0);
  Object.assign(onScreen, { route, content });
}

async function poll() {
  try {
    if (!document.hidden || !onScreen.route) await refresh();
  } finally {
    if (!embedded) setTimeout(poll, POLL_MS);
  }
}

window.addEventListener('hashchange', refresh);
poll();
