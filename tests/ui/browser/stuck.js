// No task of the job's second stage ends until the file `finish` exists.

const assert = require('node:assert/strict');
const fs = require('node:fs');

require('./visit')(async ({ page, job, count, text, screenshot }) => {
  await page.waitForSelector('.findings .skew');
  await job(0);
  await screenshot('stuck');
  assert.match(await text('.dag .stage.waiting'), /distinct/);

  const problem = page.locator('.findings .skew div').first();
  await problem.evaluate(({ firstChild: words }) => {
    const start = words.data.indexOf('key 7');
    getSelection().setBaseAndExtent(words, start, words, start + 'key 7'.length);
  });
  const before = await problem.textContent();
  await problem.filter({ hasNotText: before }).waitFor();
  assert.equal(await page.evaluate(() => getSelection().toString()), 'key 7');

  fs.writeFileSync('finish', '');
  await page.waitForSelector('.title .badge.succeeded');
  assert.deepEqual([await count('.dag .stage'), await count('.dag .stage.waiting')], [3, 0]);
});
