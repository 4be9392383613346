// A report on a log that ends in the middle of a job.

const assert = require('node:assert/strict');

require('./visit')(async ({ job, text }) => {
  assert.match(await text('tbody'), /unfinished.*3 \/ 4/);
  await job(0);
  assert.match(await text('.dag'), /unfinished/);
});
