// Newest first: a stage of 20,000 RDDs, a job of 500 stages and a stage of 100,000 tasks.

const assert = require('node:assert/strict');

require('./visit')(async ({ page, job, count, text, screenshot }) => {
  await job(0);
  await screenshot('many-rdds');
  assert.match(await text('.dag'), /19,994 more operators/);

  await job(1);
  assert.equal(await count('.dag .stage'), 500);
  assert.equal(await count('.dag .edge.shuffle'), 499);
  assert.equal(await count('[data-name="stages"] tbody tr'), 100);
  await screenshot('many-stages');
  await page.getByRole('button', { name: 'Show all 500' }).click();
  assert.equal(await count('[data-name="stages"] tbody tr'), 500);

  await job(2);
  await screenshot('many-tasks');
  assert.match(await text('.tiles'), /100,000 \/ 100,000/);
  assert.ok((await count('*')) < 10_000);
});
