// One job has failed. Once the file `finish` exists, another fails and the context ends.

const assert = require('node:assert/strict');
const fs = require('node:fs');

require('./visit')(async ({ page, tab, job, text }) => {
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
});
