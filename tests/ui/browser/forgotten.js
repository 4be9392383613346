// 301 jobs of one stage each, of which the history keeps 200.

const assert = require('node:assert/strict');

require('./visit')(async ({ page, tab, count, text }) => {
  assert.match(await text('section'), /200 of 301 are kept.*The first 100 are shown/s);
  await tab('Stages');
  await page.getByRole('button', { name: 'Show all 301' }).click();
  assert.equal(await count('tbody a[href^="#/jobs/"]'), 200);
});
