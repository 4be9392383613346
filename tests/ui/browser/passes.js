// A sort, whose sample ends once the file `finish` exists.

const assert = require('node:assert/strict');
const fs = require('node:fs');

require('./visit')(async ({ page, text }) => {
  await page.getByText('0 / at least 4').waitFor();
  fs.writeFileSync('finish', '');
  await page.waitForSelector('.badge.succeeded');
  assert.match(await text('tbody'), /12 \/ 12 \(2 passes\)/);
});
