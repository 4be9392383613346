// One job has filled the cache, and one has failed. Once the file `finish` exists, another fails and the context ends.

const assert = require('node:assert/strict');
const fs = require('node:fs');

require('./visit')(async ({ page, tab, job, count, text, screenshot }) => {
  await tab('Failures');
  await page.locator('tbody pre').first().selectText();
  const selection = () => page.evaluate(() => getSelection().toString());
  const selected = await selection();
  assert.match(selected, /the first error/);

  fs.writeFileSync('finish', '');
  await page.waitForSelector('#state.ended');
  assert.match(await text('.error'), /the last error/);
  assert.equal(await selection(), selected);

  // The page has all that it needs.
  await page.route('**/api/**', (route) => route.abort());
  await job(1);
  assert.match(await text('.title'), /failed/);

  await tab('Cache');
  await screenshot('released');
  assert.match(await text('section'), /when released.*2 \/ 2/s);
  assert.equal(await count('.meter'), 0);
  assert.doesNotMatch(await text('.tiles'), /In memory/);
});
