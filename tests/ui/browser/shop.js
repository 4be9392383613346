// Every page, on the jobs of shop.rs.

const assert = require('node:assert/strict');

require('./visit')(async ({ page, follow, tab, job, count, text, screenshot }) => {
  const fits = async () =>
    assert.deepEqual(await page.locator('.table').evaluateAll((tables) => tables.filter((it) => it.scrollWidth > it.clientWidth).map((it) => it.dataset.name)), []);
  await screenshot('jobs');
  await fits();
  assert.equal(await count('tbody tr'), 6);
  assert.equal(await count('.badge.failed'), 1);
  // The list has room for the latest problems only, and a busy machine adds slow tasks to them.
  assert.match(await text('.findings'), /Computed again.*Too few partitions/s);
  await page.getByRole('button', { name: 'Spilled' }).click();
  assert.match(await text('tbody tr:first-child'), /Group receipts/);

  await job('Group receipts');
  assert.match(await text('.findings'), /Heavy spilling/);

  await job('Revenue by region');
  await screenshot('job');
  assert.match(await text('.findings'), /Skewed partition/);
  assert.equal(await count('.dag .stage'), 4);
  assert.equal(await count('.dag .stage.skipped'), 1);
  assert.equal(await count('.dag .edge.shuffle'), 3);
  assert.match(await text('.dag .rdd.cached'), /customers.*shop\.rs:\d+/s);
  assert.equal(await count('.timeline .task'), 24 + 12 + 12);
  assert.match(await text('.tiles'), /Records read600,000/);
  assert.match(await text('.dag'), /reduce_by_key.*50 records/s);
  assert.match(await text('[data-name="operators"]'), /join.*600,000.*reduce_by_key.*50/s);
  await fits();

  await follow(page.locator('.findings .skew a'));
  await screenshot('stage');
  assert.match(await text('[data-name="spread"]'), /Records in/);
  assert.equal(await count('[data-name="tasks"] tbody tr'), 12);

  await tab('Stages');
  await screenshot('stages');
  assert.match(await text('thead'), /^StageJob/);
  await fits();

  await tab('Cache');
  await screenshot('cache');
  assert.match(await text('tbody'), /customers.*MemoryAndDisk12 \/ 12/);

  await tab('Executors');
  await screenshot('executors');
  assert.match(await text('tbody'), /alive.* of 32 MiB/);
  await page.setViewportSize({ width: 1024, height: 720 });
  await fits();

  await tab('Failures');
  await screenshot('failures');
  assert.match(await text('tbody'), /Partition 4, attempt 0.*order 617 has no payment/s);

  await page.emulateMedia({ colorScheme: 'dark' });
  await job('Check refunds');
  await screenshot('failed-job-dark');
  assert.match(await text('.error'), /order 617 has no payment/);
  assert.equal(await count('.timeline .task.failed'), 1);
});
