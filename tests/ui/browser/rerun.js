// Three programs use the port in turn. The first is killed, and the second ends well.

const assert = require('node:assert/strict');
const fs = require('node:fs');

require('./visit')(async ({ page, follow, job, text }) => {
  const allow = (step) => fs.writeFileSync(step, '');
  allow('die');
  await page.waitForSelector('#state.gone');
  await job(0);
  await follow(page.locator('.dag .stage'));
  assert.match(await text('main'), /cannot be reached.*Slowest tasks/s);

  allow('rerun');
  await page.locator('#name', { hasText: 'second' }).waitFor();
  allow('end');
  await page.waitForSelector('#state:not(.live)');
  allow('again');
  await page.locator('#name', { hasText: 'third' }).waitFor();
  await page.waitForSelector('#state.live');
});
