import assert from 'node:assert/strict';
import { api, markup, segments, uiTest } from './rig.js';

uiTest('the list of queues is paged, searched, sorted and filtered by the broker', async (ui) => {
  const { page, amqp, vhost } = ui;
  ui.refusals = [400];
  const names = Array.from({ length: 120 }, (_, i) => `q${String(i).padStart(3, '0')}`);
  await api('POST', segments('definitions', vhost), { queues: names.map((name) => ({ name, durable: true })) });
  amqp.sendToQueue('q117', Buffer.from('x'));
  await amqp.waitForConfirms();
  const first = (name) => page.locator('tbody tr').first().getByRole('link', { name }).waitFor();

  await ui.list('queues', { page: '9' });
  await ui.see('1–50 of 120');
  await ui.press('Next');
  await first('q050');
  await ui.press('Ready');
  await first('q117');
  await page.getByRole('searchbox').fill('q04');
  await ui.see('1–10 of 10');
  await page.reload();
  await ui.see('1–10 of 10');
  await page.getByRole('searchbox').fill('');
  await page.getByLabel('Waiting with no consumer').check();
  await ui.see('1–1 of 1');
  await first('q117');
});

uiTest('a queue is created, published to, browsed, purged and deleted, with markup as text', async (ui) => {
  const { page, amqp } = ui;
  ui.refusals = [400];
  await ui.list('queues');
  await ui.press('New queue');
  await ui.press('Add argument');
  await ui.fill({ Name: markup, 'Argument 1 name': 'x-max-length', 'Argument 1 value': 'many' });
  await ui.press('Create');
  await ui.dialog.getByRole('alert').getByText('x-max-length').waitFor();
  await ui.fill({ 'Argument 1 value': '7' });
  await ui.submit('Create');
  await ui.heading(markup);
  await ui.card('Settings').getByText('x-max-length: 7').waitFor();

  await ui.press('Publish');
  await ui.press('Add header');
  await ui.press('Add header');
  await ui.fill({ Body: markup, 'Header 1 name': markup, 'Header 1 value': markup, 'Header 2 name': 'big', 'Header 2 value': '9007199254740993' });
  await ui.submit('Publish');
  await ui.see('This queue has no consumer.');
  amqp.sendToQueue(markup, Buffer.from([0xff, 0]));
  await amqp.waitForConfirms();

  await ui.press('Browse');
  const entries = ui.card('Messages').locator('details');
  await entries.first().locator('summary').click();
  assert.equal(await entries.first().locator('pre').textContent(), markup);
  assert.deepEqual((await entries.first().locator('dl').last().locator('dt, dd').allTextContents()).sort(), ['9007199254740993', markup, markup, 'big']);
  await entries.last().locator('summary').click();
  assert.equal(await entries.last().locator('pre').textContent(), '/wA=');

  await ui.press('Purge');
  await page.keyboard.press('Enter'); // on Cancel
  await ui.dialog.waitFor({ state: 'detached' });
  assert.equal((await amqp.checkQueue(markup)).messageCount, 2);
  await ui.press('Purge');
  await ui.submit('Purge');
  assert.equal((await amqp.checkQueue(markup)).messageCount, 0);

  ui.refusals.push(404);
  await ui.press('Delete');
  await ui.submit('Delete');
  await ui.heading('Queues');
  assert.equal(await api('GET', segments('queues', ui.vhost, markup)), undefined);
});

uiTest('dead letters are browsed by the page, and redriven', async (ui) => {
  const { amqp } = ui;
  await amqp.assertQueue('dead');
  await amqp.assertQueue('work', { deadLetterExchange: '', deadLetterRoutingKey: 'dead' });
  for (let i = 0; i < 25; i++) amqp.sendToQueue('work', Buffer.from(`job ${i}`));
  await amqp.waitForConfirms();
  for (let i = 0; i < 25; i++) amqp.reject(await amqp.get('work'), false);
  await ui.detail('queues', 'dead');
  await ui.see('25 messages will wait');
  await ui.press('Browse');
  await ui.press('Next');
  await ui.see('job 24');
  await ui.press('Redrive');
  await ui.fill({ 'At most': '3' });
  await ui.submit('Redrive');
  await ui.see('Moved 3 messages');
  assert.equal((await amqp.checkQueue('work')).messageCount, 3);
});

uiTest('an answer that comes after its form was closed is told, and moves nobody', async (ui) => {
  const { page, amqp } = ui;
  ui.refusals = [404, 503];
  await amqp.assertQueue('slow');
  const deleteAndLeave = async () => {
    await ui.detail('queues', 'slow');
    await ui.press('Delete');
    const held = new Promise((resolve) => page.route('**/slow', (route) => (route.request().method() === 'DELETE' ? resolve(route) : route.fallback())));
    await ui.dialog.getByRole('button', { name: 'Delete' }).click();
    const route = await held;
    await ui.list('exchanges');
    return route;
  };
  await (await deleteAndLeave()).fulfill({ status: 503, json: { reason: 'there is no leader' } });
  await ui.see('Delete failed: there is no leader');
  await (await deleteAndLeave()).continue();
  await ui.see('Deleted slow');
  assert.match(page.url(), /#\/exchanges/);
  await page.unrouteAll({ behavior: 'wait' });
});

uiTest('a body is laid out as JSON, unless that would be huge', async (ui) => {
  const { amqp } = ui;
  await amqp.assertQueue('json');
  for (const body of ['{"a":2.0}', '['.repeat(1000) + ']'.repeat(1000)]) amqp.sendToQueue('json', Buffer.from(body));
  await amqp.waitForConfirms();
  await ui.detail('queues', 'json');
  await ui.press('Browse');
  const entries = ui.card('Messages').locator('details');
  for (const entry of [entries.first(), entries.last()]) {
    await entry.locator('summary').click();
    await entry.locator('pre').first().waitFor();
  }
  assert.equal(await entries.first().locator('pre').last().textContent(), '{\n  "a": 2.0\n}');
  assert.equal(await entries.last().locator('pre').count(), 1);
});

uiTest('awkward names are linked to and reached', async (ui) => {
  const { page, amqp } = ui;
  for (const name of ['.', '..', '...', 'a/b%2F#c?d=e&f+g\\ é']) {
    await amqp.assertQueue(name);
    amqp.sendToQueue(name, Buffer.from(`in [${name}]`));
    await amqp.waitForConfirms();
    await ui.list('queues');
    await page.getByRole('link', { name, exact: true }).click();
    await ui.heading(name);
    await ui.press('Browse');
    await ui.see(`in [${name}]`);
  }
  await ui.visit('users/');
  await ui.heading('Users');
  await ui.visit('queues//x');
  await ui.heading('No such page');
  await ui.visit('queues/%/x');
  await ui.heading('No such page');
  ui.refusals = [404];
  await ui.detail('queues', 'absent');
  await page.getByRole('alert').waitFor();
});
