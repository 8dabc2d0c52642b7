/* global MutationObserver */
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { allowedOrigin, amqpURL, httpURL, launch, patience, runExample, serveExample, sockets } from './harness.js';

const chat = await serveExample('chat', sockets['/ws']);
const jobs = await serveExample('jobs', httpURL.replace('//', '//guest:guest@'));
const open = await launch({ 'app.test': jobs, 'other.test': jobs });

test('chat: two pages talk, and markup stays text', patience, async () => {
  const pages = [await open(`http://${chat}/`), await open(`http://${chat}/`)];
  for (const page of pages) await page.getByText('Connected', { exact: true }).waitFor();
  const said = [
    ['Rabbit', 'Grüße: 日本語'],
    ['<b>Hare</b>', '<img src=x onerror="document.title=1"> &amp;'],
  ];
  for (const [i, [name, text]] of said.entries()) {
    await pages[i].getByLabel('Name').fill(name);
    await pages[i].getByLabel('Message').fill(text);
    await pages[i].getByLabel('Message').press('Enter');
    for (const page of pages) await page.locator('#log p').nth(i).waitFor();
  }
  for (const page of pages) {
    assert.deepEqual(await page.locator('#log p').allTextContents(), said.map((line) => line.join(': ')));
    assert.equal(await page.locator('#log p *').count(), 0);
  }
});

async function submit(page, limit) {
  await page.getByLabel('Up to').fill(limit);
  await page.getByRole('button').click();
  return page.getByRole('listitem').first();
}

test('jobs: a page of an allowed site, with only a token, is pushed progress and the result', patience, async () => {
  const page = await open(allowedOrigin);
  const requests = [];
  page.on('request', (request) => request.url().startsWith(httpURL) && requests.push(request));
  const card = await submit(page, '100000');
  await card.getByText('Waiting for a worker').waitFor();

  // The worker starts only now, so that the page is listening for all that it reports.
  const shown = await card.locator('output').evaluateHandle((output) => {
    const shown = [];
    const note = (changes) => shown.push(...changes.map((change) => change.addedNodes[0].textContent));
    new MutationObserver(note).observe(output, { childList: true });
    return shown;
  });
  runExample('worker', amqpURL);
  await card.getByText('done').waitFor();
  const progress = Array.from({ length: 21 }, (_, step) => `${5 * step}% searched`);
  assert.deepEqual(await shown.jsonValue(), [...progress, '9,592 primes']);
  assert.equal(await card.locator('progress').evaluate((bar) => bar.position), 1);

  assert.deepEqual(requests.map((request) => request.resourceType()), ['fetch', 'eventsource']);
  assert.match(requests[0].headers().authorization, /^Bearer /);

  await page.getByLabel('Up to').evaluate((input) => input.removeAttribute('min'));
  await (await submit(page, '-1')).getByText('Failed: rejected').waitFor();
});

test('jobs: the same page on a site that is not allowed says that it failed', patience, async () => {
  const card = await submit(await open('http://other.test/'), '10');
  await card.getByText('Failed: Failed to fetch').waitFor();
});
