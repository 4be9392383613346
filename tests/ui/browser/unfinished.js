// A report on a log that ends in the middle of a job.

const assert = require('node:assert/strict');

require('./visit')(async ({ job, text }) => {
  assert.match(await text('tbody'), /unfinished.*3 \/ 4/);
  assert.match(await text('.note'), /no end: the program was killed/);
  assert.match(await text('#state'), /ran for at least/);
  await job(0);
  assert.match(await text('.dag'), /unfinished/);
});
