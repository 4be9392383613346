// Parts that several pages share.

const FIRST_ROWS = 100;
const FINDING_TITLES = {
  skew: 'Skewed partition',
  slow_task: 'Slow task',
  spill: 'Heavy spilling',
  recomputed: 'Computed again',
  few_partitions: 'Too few partitions',
};

/** What the history has forgotten gets no link. */
const jobLink = (id, text = `Job ${id}`) => (shown.app.jobs_kept.includes(id) ? html('a', { href: `#/jobs/${id}` }, text) : muted(text));
const stageHref = (id) => shown.app.stages_kept.includes(id) && `#/stages/${id}`;
const stageLink = (id) => (stageHref(id) ? html('a', { href: stageHref(id) }, `Stage ${id}`) : muted(`Stage ${id}`));
/** The page of what a stage did for one job. */
const stagePath = ({ stage, first_attempt: first }) => `#/stages/${stage}${first === undefined ? '' : `/${first}`}`;
const muted = (...children) => html('span', 'muted', children);
const badge = (status) => html('span', `badge ${status}`, status);
const callSite = (site) => [html('b', '', site.operator), ' ', html('code', 'muted', place(site))];
const errorBox = (message) => (message ? html('pre', 'error', message) : null);
const nothing = (text) => html('p', 'nothing', text);

const section = (title, body, aside) =>
  html('section', { 'data-key': title }, html('div', 'heading', html('h2', '', title), aside), html('div', 'card', body));

/** Says that a list is cut, if it is. */
const cutNote = (kept, all, which) => kept < all && muted(`${count(kept)} of ${count(all)} are kept: ${which}.`);

const scroller = (name, ...children) => html('div', { class: 'scroller', 'data-name': name }, children);

const tiles = (...pairs) =>
  html('dl', 'tiles', pairs.map(([name, value]) => html('div', '', html('dt', '', name), html('dd', '', value))));

const totalTiles = (totals) => [
  ['Task time', duration(totals.task_time_us)],
  ['Records read', [count(totals.records_read), totals.bytes_read > 0 && html('small', 'muted', ` in ${bytes(totals.bytes_read)}`)]],
  ['Records written', count(totals.records_written)],
  ['Shuffle written', bytes(totals.shuffle_bytes_written)],
  ['Spilled', bytes(totals.spilled_bytes)],
];

const meter = (part, whole, kind, ...label) =>
  html('div', 'meter',
    html('div', 'track', html('div', { class: kind, style: { width: percent(part, whole) } })),
    html('span', '', label));

function taskMeter(app, item) {
  if (item.status === 'skipped') return muted('–');
  const { succeeded, failed } = item.totals;
  const total = `${item.expects_more_tasks ? 'at least ' : ''}${count(item.tasks)}`;
  return meter(succeeded, item.tasks, statusOf(app, item), `${count(succeeded)} / ${total}`,
    item.passes > 1 && html('small', 'muted', item.status === 'running' ? ` (pass ${count(item.passes)})` : ` (${count(item.passes)} passes)`),
    failed > 0 && html('small', 'bad', ` (${count(failed)} failed)`),
    item.tasks_repeated > 0 && html('small', 'muted', ` (${count(item.tasks_repeated)} run again)`));
}

const findingList = ({ findings, more_findings: more }) =>
  findings.length > 0 && html('ul', 'findings', findings.map((finding) =>
    html('li', { class: finding.kind, 'data-key': `${finding.kind} ${finding.stage}` },
      html('b', '', FINDING_TITLES[finding.kind]),
      html('div', '', finding.problem, ' ', muted(finding.advice)),
      html('div', 'where', html('a', { href: stagePath(finding) }, `Stage ${finding.stage}`), ' ',
        html('code', 'muted', `${finding.site.operator} ${shortPlace(finding.site)}`)))),
  more > 0 && html('li', 'rest', muted(`${plural(more, 'more problem')} on the pages of the stages.`)));

/** A column of numbers, which can be sorted. */
const numbers = (title, value, format = count) => ({
  title,
  value,
  class: 'number',
  cell: (row) => (value(row) ? format(value(row)) : muted('–')),
});

const totalColumn = (title, key, format) => ({ ...numbers(title, (row) => row.totals[key], format), isOptional: true });
const FLOW_COLUMNS = [
  totalColumn('Bytes read', 'bytes_read', bytes),
  totalColumn('Records read', 'records_read'),
  totalColumn('Records written', 'records_written'),
];
const SHUFFLE_COLUMNS = [
  totalColumn('Shuffle read', 'shuffle_bytes_read', bytes),
  totalColumn('Shuffle written', 'shuffle_bytes_written', bytes),
  totalColumn('Spilled', 'spilled_bytes', bytes),
];

/** The columns that jobs and stages share. */
const runColumns = (app) => [
  { title: 'Status', cell: (row) => badge(statusOf(app, row)) },
  { title: 'Started', value: (row) => row.start_us, cell: (row) => clockTime(app, row.start_us) },
  numbers('Duration', (row) => row.duration_us, duration),
  { title: 'Tasks', value: (row) => row.tasks, cell: (row) => taskMeter(app, row) },
];

/** How the user has sorted and unfolded each table, by its name. */
const tableChoices = new Map();

/** A column has a `title` and a `cell`, and may have a `class` and a `value` to sort by.
 * One that `isOptional` is left out while it has only zeros. */
function table(name, allColumns, rows) {
  const columns = allColumns.filter((column) => !column.isOptional || rows.some(column.value));
  const choice = tableChoices.get(name) ?? {};
  const choose = (change) => () => {
    tableChoices.set(name, { ...choice, ...change });
    draw();
  };
  const heading = ({ title, value, class: kind }) => {
    const isSorted = title === choice.sortBy;
    const ascending = isSorted && !choice.ascending;
    return html('th', { class: kind, 'aria-sort': isSorted && (choice.ascending ? 'ascending' : 'descending') },
      value ? html('button', { onclick: choose({ sortBy: title, ascending }) }, title) : title);
  };
  const key = columns.find((column) => column.title === choice.sortBy)?.value;
  const sorted = key ? [...rows].sort((a, b) => (key(a) - key(b)) * (choice.ascending ? 1 : -1)) : rows;
  const visible = choice.all ? sorted : sorted.slice(0, FIRST_ROWS);
  return html('div', { class: 'table', 'data-name': name },
    html('table', '',
      html('thead', '', html('tr', '', columns.map(heading))),
      html('tbody', '', visible.map((row) =>
        html('tr', { 'data-key': String(columns[0].value?.(row)) }, columns.map((column) => html('td', column.class ?? '', column.cell(row))))))),
    visible.length < rows.length &&
      html('button', { class: 'more', onclick: choose({ all: true }) }, `The first ${FIRST_ROWS} are shown. Show all ${count(rows.length)}`));
}
