/* global document, getSelection, window */
import assert from 'node:assert/strict';
import { signIn, uiTest } from './rig.js';

// Gives the test the page's clock, and returns what moves it on by one refresh.
async function withClock(ui) {
  await ui.page.clock.install({ time: 0 });
  await ui.page.clock.pauseAt(3_600_000);
  await ui.page.reload();
  await signIn(ui.page, 'guest', 'guest');
  await ui.heading('Overview');
  return () => ui.page.clock.runFor(2000);
}

// Refreshes until the page shows something.
async function until(tick, locator) {
  do await tick();
  while (!(await locator.isVisible()));
}

uiTest('a refresh keeps focus, selection and typed text, and a hidden tab asks nothing', async (ui) => {
  const { page, amqp } = ui;
  const tick = await withClock(ui);
  const grow = async (queue, count) => {
    for (let i = 0; i < count; i++) amqp.sendToQueue(queue, Buffer.from('x'));
    await amqp.waitForConfirms();
    await until(tick, page.locator('tbody tr').first().getByRole('link', { name: queue }));
  };
  for (const name of ['alpha', 'beta', 'gamma']) await amqp.assertQueue(name);
  await ui.list('queues', { sort: 'messages_ready', reverse: 'true' });
  await grow('alpha', 1);

  await page.getByRole('link', { name: 'beta' }).focus();
  await grow('beta', 2);
  assert.equal(await page.evaluate(() => document.activeElement.textContent), 'beta');
  await page.getByRole('link', { name: 'gamma' }).selectText();
  await grow('gamma', 3);
  assert.equal(await page.evaluate(() => String(getSelection())), 'gamma');

  await ui.press('New queue');
  await page.keyboard.type('half');
  await grow('alpha', 4);
  await page.keyboard.type('way');
  assert.equal(await ui.dialog.getByLabel('Name').inputValue(), 'halfway');

  const asked = await page.evaluateHandle(() => {
    const [asked, { fetch }] = [[], window];
    window.fetch = (url, init) => asked.push(url) && fetch(url, init);
    Object.defineProperty(document, 'hidden', { value: true, configurable: true });
    return asked;
  });
  for (let i = 0; i < 5; i++) await tick();
  assert.deepEqual(await asked.jsonValue(), []);
  await page.evaluate(() => delete document.hidden);
  await grow('beta', 9);
  assert.ok((await asked.jsonValue()).length > 0);
}, { signedOut: true });

uiTest('the overview charts rates and warns plainly', async (ui) => {
  const { page, amqp } = ui;
  const tick = await withClock(ui);
  await amqp.assertQueue('neglected');
  const warned = page.locator('.notices', { hasText: /dropped as unroutable\..*but no consumer\./ });
  await until(async () => {
    amqp.sendToQueue('neglected', Buffer.from('x'));
    amqp.publish('amq.direct', 'astray', Buffer.from('x'));
    await amqp.waitForConfirms();
    await tick();
  }, warned);
  assert.match(await ui.card('Message rates').locator('.red .line').first().getAttribute('d'), /[M ]100\.00,\d\d?\.\d\d$/, 'the line ends above zero');
  await page.getByRole('link', { name: 'See which' }).click();
  await page.getByRole('link', { name: 'neglected' }).waitFor();
  assert.ok(await page.getByLabel('Waiting with no consumer').isChecked());
  await ui.visit('nodes');
  await ui.see('single node');

  // One healthy broker cannot be in these states, so its answers are amended.
  const amend = (url, change) => page.route(url, async (route) => route.fulfill({ json: change(await (await route.fetch()).json()) }));
  await amend('**/api/overview', (overview) => ({ ...overview, alarms: ['disk'], blocked_connections: 2 }));
  await amend('**/api/nodes', ([node]) => [
    { ...node, role: 'leader' }, { ...node, name: 'b', role: 'follower', lag: 1500 }, { ...node, name: 'c', running: false },
  ]);
  await until(tick, ui.card('b').getByText('1,500 batches behind the leader'));
  await until(tick, page.getByText('Publishers are blocked. The broker is short of disk space. 2 connections must wait.'));
  await ui.visit('');
  for (const text of ['Node b is lagging.', 'Node c is down.', 'Publishers are blocked.']) await ui.see(text);
  await page.unrouteAll({ behavior: 'wait' });

  ui.refusals = [503];
  await page.route('**/api/overview', (route) => route.fulfill({ status: 503, json: { reason: 'there is no leader' } }));
  await until(tick, page.getByText('there is no leader These figures are not current.'));
  await page.unrouteAll({ behavior: 'wait' });
  await until(tick, page.locator('main:not(:has([role=alert]))'));
}, { signedOut: true });
