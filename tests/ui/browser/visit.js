// Opens the page at $PAGE in Chromium, and fails on any error or foreign request that it makes.

const assert = require('node:assert/strict');
const path = require('node:path');
const { chromium } = require('playwright-core');

const { PAGE, CHROMIUM, SCREENSHOTS } = process.env;
const isReport = PAGE.startsWith('file:');

module.exports = async function visit(check) {
  const browser = await chromium.launch({ executablePath: CHROMIUM, args: ['--disable-gpu', '--disable-quic'] });
  try {
    const page = await browser.newPage({ viewport: { width: 1280, height: 720 } });
    page.setDefaultTimeout(120_000);
    const faults = [];
    page.on('pageerror', (error) => faults.push(error.stack));
    // A page keeps asking a program that is gone.
    page.on('console', (message) => message.type() === 'error' && !message.text().includes('net::ERR_') && faults.push(message.text()));
    page.on('request', (request) => request.url().startsWith(PAGE) || faults.push(request.url()));
    await page.goto(PAGE);
    await page.waitForSelector('[data-route="jobs"]');

    /** Clicks a link, and waits for its page. */
    const follow = async (link) => {
      const route = (await link.first().getAttribute('href')).replace('#/', '');
      await link.first().click();
      await page.waitForSelector(`[data-route="${route}"]`);
    };
    const tab = (name) => follow(page.locator('nav a', { hasText: name }));
    await check({
      page,
      follow,
      tab,
      /** Opens the job whose row has a text, or that is at a place in the list. */
      async job(which) {
        await tab('Jobs');
        const links = page.locator('td.wide a');
        await follow(typeof which === 'number' ? links.nth(which) : links.filter({ hasText: which }));
      },
      count: (selector) => page.locator(selector).count(),
      text: async (selector) => (await page.locator(selector).allTextContents()).join('\n'),
      screenshot: (name) =>
        page.screenshot({ path: path.join(SCREENSHOTS, `${name}${isReport ? '-report' : ''}.png`), fullPage: true }),
    });
    assert.deepEqual(faults, []);
  } finally {
    await browser.close();
  }
};
