// The pages of the cache, the executors and the failures.

/** Once the program has ended, the rows say what each RDD held when it was released. */
function cachePage(app, rdds) {
  const share = (rdd) => `${count(rdd.cached_partitions)} / ${count(rdd.partitions)}`;
  const columns = [
    { title: 'RDD', value: (rdd) => rdd.rdd, cell: (rdd) => String(rdd.rdd) },
    { title: 'Made by', class: 'wide', cell: (rdd) => [rdd.name && html('div', '', rdd.name), callSite(rdd.site)] },
    { title: 'Level', cell: (rdd) => rdd.storage_level },
    { title: 'Partitions cached', cell: (rdd) => (rdd.released ? share(rdd) : meter(rdd.cached_partitions, rdd.partitions, 'succeeded', share(rdd))) },
    numbers('In memory', (rdd) => rdd.memory_bytes, bytes),
    numbers('On disk', (rdd) => rdd.disk_bytes, bytes),
    numbers('Evictions', (rdd) => rdd.evictions),
  ];
  const now = app.end ? [] : [['In memory', bytes(app.cache.memory_bytes)], ['On disk', bytes(app.cache.disk_bytes)]];
  return [
    tiles(['RDDs', count(rdds.length)], ...now, ['Most cached', bytes(app.cache_peak_bytes)]),
    section(app.end ? 'Cached RDDs, as they were when released' : 'Cached RDDs',
      rdds.length ? table('cache', columns, rdds) : nothing(app.end ? 'Nothing was cached.' : 'Nothing is cached now.'),
      app.end ? cutNote(rdds.length, app.rdds_released, 'the latest') : app.rdds_released > 0 && muted(`${plural(app.rdds_released, 'other')} released`)),
  ];
}

const executorStatus = (row) => (row.retired ? 'retired' : row.lost === null ? 'alive' : 'lost');

function executorsPage(app, executors) {
  const memory = (row) => meter(row.memory_used, row.memory, 'running', `${bytes(row.memory_used)} of ${bytes(row.memory)}`);
  const columns = [
    { title: 'Executor', value: (row) => row.executor, cell: (row) => String(row.executor) },
    { title: 'Host', class: 'wide', cell: (row) => [row.host, row.lost && html('div', 'bad', row.lost)] },
    { title: 'Status', cell: (row) => badge(executorStatus(row)) },
    { title: 'Busy cores', class: 'number', cell: (row) => `${row.totals.running} / ${row.cores}` },
    { title: 'Memory', value: (row) => row.memory_used, cell: (row) => (executorStatus(row) === 'alive' ? memory(row) : muted('–')) },
    numbers('Peak', (row) => row.peak_memory_used, bytes),
    numbers('Cached', (row) => row.cache.memory_bytes + row.cache.disk_bytes, bytes),
    { title: 'Tasks', class: 'number', value: (row) => row.totals.succeeded,
      cell: ({ totals }) => [count(totals.succeeded), totals.failed > 0 && html('div', 'bad', `${count(totals.failed)} failed`)] },
    numbers('Task time', (row) => row.totals.task_time_us, duration),
    ...SHUFFLE_COLUMNS,
  ];
  return section('Executors', executors.length ? table('executors', columns, executors) : nothing('No executor has joined.'),
    muted('Memory is the budget in use when the executor last ended a task, less the caches and shuffles dropped since.'));
}

const failuresPage = (app, failures) =>
  section('Failures and warnings', failures.length ? failureTable(app, failures) : nothing('Nothing has failed.'),
    cutNote(failures.length, app.counts.failures, 'the latest'));

const failureTable = (app, failures) => table('failures', [
  { title: 'Time', value: (failure) => failure.time_us, cell: (failure) => clockTime(app, failure.time_us) },
  { title: 'Where', cell: ({ job, stage }) => [job !== null && jobLink(job), stage !== null && [' · ', stageLink(stage)]] },
  { title: 'What', class: 'wide', cell: (failure) => [html('b', '', failure.what), html('pre', '', failure.message)] },
], failures);
