// The list of stages, and the page of one.

const MEASURES = [
  ['Duration', 'duration_us', duration],
  ['Records in', 'records_read', count],
  ['Shuffle read', 'shuffle_bytes_read', bytes],
  ['Records shuffled', 'shuffle_records_written', count],
  ['Shuffle written', 'shuffle_bytes_written', bytes],
  ['Spilled', 'spilled_bytes', bytes],
  ['Peak memory', 'peak_memory', bytes],
];
const QUARTILES = [['Min', 'min'], ['25%', 'p25'], ['Median', 'median'], ['75%', 'p75'], ['Max', 'max']];

const JOB_COLUMN = { title: 'Job', value: (stage) => stage.job, cell: (stage) => jobLink(stage.job, String(stage.job)) };

const stagesPage = (app, stages) =>
  section('Stages', stages.length ? stageTable(app, stages, JOB_COLUMN) : nothing('No stage has started.'),
    cutNote(stages.length, stages.length + app.stages_forgotten, 'the latest, and those of slow and failed jobs'));

function stageTable(app, stages, ...extraColumns) {
  const title = (stage) => html('a', { class: 'plain', href: stagePath(stage) }, callSite(stage.site), attemptNote(stage));
  return table('stages', [
    { title: 'Stage', value: (stage) => stage.stage, cell: (stage) => html('a', { href: stagePath(stage) }, String(stage.stage)) },
    ...extraColumns,
    { title: 'For', class: 'wide', cell: title },
    ...runColumns(app),
    numbers('Waited', (stage) => stage.waited_us, duration),
    ...FLOW_COLUMNS,
    ...SHUFFLE_COLUMNS,
  ], stages);
}

const attemptNote = ({ attempt }) => attempt > 0 && html('span', 'bad', ` retry ${attempt}`);

const portionNote = ({ portion }) => portion && muted(` portion ${portion.index + 1} of ${portion.count}`);

function dividedNote({ divided, partitions_divided: all }) {
  const names = divided.map(([partition, portions]) => `partition ${partition} into ${count(portions)} portions`);
  const more = all > divided.length ? `, and ${count(all - divided.length)} more` : '';
  return all > 0 && html('p', 'note', `Divided among several tasks: ${names.join(', ')}${more}.`);
}

function stagePage(app, stage) {
  return [
    html('div', 'title', html('h1', '', `Stage ${stage.stage}`), badge(statusOf(app, stage)),
      html('span', '', callSite(stage.site), attemptNote(stage)), jobLink(stage.job)),
    errorBox(stage.error),
    stage.setback && html('p', 'note', `The stage waits for another attempt: ${stage.setback}`),
    stage.status !== 'skipped' &&
      tiles(['Duration', duration(stage.duration_us)], ['Waited', duration(stage.waited_us)],
        ['Tasks', taskMeter(app, stage)], ...totalTiles(stage.totals)),
    dividedNote(stage),
    findingList(stage),
    html('div', 'beside',
      section('Operators', dag(app, [stage])),
      html('div', '',
        stage.running.length > 0 && section(app.live ? 'Running tasks' : 'Unfinished tasks', taskTable('running', stage.running, MEASURES.slice(0, 1)),
          cutNote(stage.running.length, stage.totals.running, 'the oldest')),
        section('Spread over tasks', stage.spread ? spreadTable(stage.spread) : nothing('No task has succeeded.')),
        stage.totals.failed > 0 && section('Failed tasks', failureTable(app, stage.failures),
          cutNote(stage.failures.length, stage.totals.failed, 'the event log has all')),
        stage.slowest.length > 0 && section('Slowest tasks', taskTable('tasks', stage.slowest, MEASURES),
          cutNote(stage.slowest.length, stage.totals.succeeded, 'the slowest')))),
  ];
}

function spreadTable(spread) {
  const rows = MEASURES.map(([title, key, format]) => ({ title, format, ...spread[key] }));
  return table('spread', [
    { title: '', cell: (row) => row.title },
    ...QUARTILES.map(([title, key]) => ({ title, class: 'number', cell: (row) => row.format(row[key]) })),
    { title: '', class: 'wide', cell: boxPlot },
  ], rows.filter((row, index) => index === 0 || row.max > 0));
}

function boxPlot({ min, p25, median, p75, max }) {
  const at = (value) => percent(value, max);
  return svg('svg', { class: 'box-plot', height: 16 },
    svg('line', { x1: at(min), x2: at(max), y1: 8, y2: 8 }),
    [min, max].map((end) => svg('line', { x1: at(end), x2: at(end), y1: 4, y2: 12 })),
    svg('rect', { x: at(p25), width: at(p75 - p25), y: 2, height: 12 }),
    svg('line', { class: 'median', x1: at(median), x2: at(median), y2: 16 }));
}

const taskTable = (name, tasks, measures) => table(name, [
  { title: 'Partition', value: (task) => task.partition,
    cell: (task) => [String(task.partition), portionNote(task), task.speculative ? muted(' speculative') : attemptNote(task)] },
  { title: 'Executor', value: (task) => task.executor, cell: (task) => String(task.executor) },
  ...measures.map(([title, key, format]) => numbers(title, (task) => task[key], format)),
], tasks);
