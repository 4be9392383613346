// The last task of the job ends once the file `finish` exists.

const assert = require('node:assert/strict');
const fs = require('node:fs');

require('./visit')(async ({ page, job, count, text, screenshot }) => {
  await job(0);
  await screenshot('running');
  assert.match(await text('.title'), /running/);
  assert.match(await text('.tiles'), /3 \/ 4/);
  assert.equal(await count('.timeline .task.running'), 1);

  await page.waitForSelector('.findings .slow_task');
  await page.locator('.dag .stage').focus();

  fs.writeFileSync('finish', '');
  await page.waitForSelector('.title .badge.succeeded');
  assert.match(await text('.tiles'), /4 \/ 4/);
  assert.equal(await count('.dag .stage:focus'), 1);
});
