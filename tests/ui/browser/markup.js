// The application, its jobs, an RDD and a panic are all named with markup.

const assert = require('node:assert/strict');

const { MARKUP } = process.env;

require('./visit')(async ({ page, follow, tab, job, count, text }) => {
  const showsAsText = async (selector) => {
    assert.ok((await text(selector)).includes(MARKUP), selector);
    assert.equal(await count('img'), 0);
    assert.equal(await page.title(), `${MARKUP} · rdd`);
  };
  await showsAsText('#name');
  await showsAsText('tbody');
  await job(0);
  for (const selector of ['.title', '.error', '.dag title']) await showsAsText(selector);
  const overflows = (node) => [...node.querySelectorAll('text')].some((label) =>
    label.getBBox().x + label.getBBox().width > node.querySelector('rect').getBBox().width);
  assert.equal(await page.locator('.dag .rdd').first().evaluate(overflows), false);
  await follow(page.locator('.dag .stage'));
  await showsAsText('[data-name="failures"]');
  for (const name of ['Cache', 'Failures']) {
    await tab(name);
    await showsAsText('tbody');
  }
});
