// The list of jobs, and the page of one.

function jobsPage(app, answer) {
  const { jobs } = answer;
  const { jobs_started: started, jobs_failed: failed } = app.counts;
  const columns = [
    { title: 'Job', value: (job) => job.job, cell: (job) => jobLink(job.job, String(job.job)) },
    { title: 'Action', class: 'wide', cell: jobTitle },
    ...runColumns(app),
    { title: 'Stages', value: (job) => job.stages_run, cell: stageCount },
    ...FLOW_COLUMNS.slice(1),
    ...SHUFFLE_COLUMNS.slice(1),
  ];
  return [
    tiles(
      ['Jobs', [count(started), failed > 0 && html('small', 'bad', ` (${count(failed)} failed)`)]],
      ['Tasks done', count(app.totals.succeeded)],
      ['Cores', [count(app.cores), html('small', 'muted', ` on ${plural(app.executors, 'executor')}`)]],
      ...totalTiles(app.totals),
      app.live ? ['Cached', bytes(app.cache.memory_bytes + app.cache.disk_bytes)] : ['Most cached', bytes(app.cache_peak_bytes)]),
    findingList(answer),
    section('Jobs', jobs.length ? table('jobs', columns, jobs) : nothing('No action has been called.'),
      cutNote(jobs.length, started, 'the latest, the slowest and the failed')),
  ];
}

const jobTitle = (job) => html('a', { class: 'plain', href: `#/jobs/${job.job}` },
  job.description && html('div', '', clipped(job.description, 200)), callSite(job.site));

const stageCount = (job) =>
  [count(job.stages_run), job.stages_skipped > 0 && muted(` + ${count(job.stages_skipped)} skipped`)];

function jobPage(app, job) {
  const stages = job.stages_run + job.stages_skipped;
  const ran = job.stages.filter((stage) => stage.status !== 'skipped');
  const waiting = job.waiting.map((stage) => ({ ...stage, status: statusOf(app, job) === 'running' ? 'waiting' : 'unstarted' }));
  return [
    html('div', 'title', html('h1', '', `Job ${job.job}`), badge(statusOf(app, job)),
      job.description && html('span', '', job.description),
      html('span', '', callSite(job.site)),
      job.group && muted(`in group ${job.group}`)),
    errorBox(job.error),
    tiles(['Duration', duration(job.duration_us)], ['Tasks', taskMeter(app, job)], ...totalTiles(job.totals)),
    findingList(job),
    job.stages.length > 0 && section('DAG', dag(app, [...job.stages, ...waiting]),
      [job.stages.length < stages && muted(`${count(job.stages.length)} of ${plural(stages, 'stage')}`), dagLegend()]),
    job.operators.length > 0 &&
      section('Operators', operatorTable(job.operators), cutNote(job.operators.length, job.operators_run, 'the slowest')),
    section('Timeline', timeline(job), timelineLegend(ran, job.totals)),
    job.stages_run > 0 && section('Stages that ran', stageTable(app, ran), cutNote(ran.length, job.stages_run, 'the others are forgotten')),
  ];
}

function operatorTable(operators) {
  const allTime = operators.reduce((sum, operator) => sum + operator.time_us, 0);
  return table('operators', [
    { title: 'Operator', class: 'wide', cell: ({ name, site }) => [name !== site.operator && [name, ' · '], callSite(site)] },
    { title: 'Records out', class: 'number', value: (operator) => operator.records, cell: (operator) => count(operator.records) },
    { title: 'Own time', value: (operator) => operator.time_us, cell: ({ time_us: time }) => meter(time, allTime, 'running', duration(time)) },
  ], operators);
}
