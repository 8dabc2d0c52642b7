import assert from 'node:assert/strict';
import { markup, uiTest } from './rig.js';

async function declare(amqp) {
  for (const name of ['spare', 'graveyard']) await amqp.assertExchange(name, 'fanout');
  await amqp.assertExchange('events', 'topic', { alternateExchange: 'spare' });
  await amqp.assertQueue(markup, { deadLetterExchange: 'graveyard' });
  for (const name of ['audit', 'apart']) await amqp.assertQueue(name);
  await amqp.bindQueue(markup, 'events', 'order.*');
  await amqp.bindQueue('audit', 'events', '<b>.#');
}

uiTest('an exchange is created, bound, published to, unbound and deleted', async (ui) => {
  const { amqp, page } = ui;
  const key = `${markup} 50%/~`;
  await amqp.assertQueue('inbox');
  await ui.list('exchanges');
  await page.getByRole('link', { name: '(default)' }).click();
  await ui.see('sends each message to the queue that its routing key names');
  await page.goBack();
  await ui.press('New exchange');
  await ui.fill({ Name: markup });
  await ui.submit('Create');
  await ui.card('Routes to').getByRole('button', { name: 'Bind' }).click();
  await ui.fill({ Name: 'inbox', 'Binding key': key });
  await ui.submit('Bind');

  await ui.press('Publish');
  await ui.fill({ 'Routing key': 'astray', Body: 'hello' });
  await ui.dialog.getByRole('button', { name: 'Publish' }).click();
  await ui.see('No queue took the message');
  await ui.fill({ 'Routing key': key });
  await ui.submit('Publish');
  const message = await amqp.get('inbox');
  assert.deepEqual([String(message.content), message.fields.routingKey, message.properties.deliveryMode], ['hello', key, 2]);

  await ui.press(`Unbind inbox ${key}`);
  await ui.submit('Unbind');
  await ui.see('Nothing is bound to this exchange.');
  ui.refusals = [404];
  await ui.press('Delete');
  await ui.submit('Delete');
  await ui.heading('Exchanges');
});

uiTest('the map draws bindings, dead-letter and alternate links, and narrows by keyboard', async (ui) => {
  const { page } = ui;
  await declare(ui.amqp);
  await ui.list('map');
  const node = (name) => page.getByRole('link', { name: `${name}:` });
  await node('queue apart').waitFor();
  const counts = await Promise.all(['binding', 'dead', 'alternate'].map((kind) => page.locator(`.link.${kind}`).count()));
  assert.deepEqual(counts, [2, 1, 1]);
  await ui.see('order.*');

  await node(`queue ${markup}`).focus();
  await page.locator('.node.faded', { hasText: 'audit' }).waitFor();
  await page.keyboard.press('Enter');
  await ui.see('Around');
  await node('exchange events').waitFor();
  assert.equal(await node('queue apart').count(), 0);
  await page.getByRole('link', { name: markup, exact: true }).click();
  await ui.heading(markup);
});

uiTest('the map draws a retry loop from left to right', async (ui) => {
  const { page, amqp } = ui;
  for (const [exchange, queue, deadLetterExchange] of [['again', 'wait', 'jobs'], ['jobs', 'work', 'again']]) {
    await amqp.assertExchange(exchange, 'fanout');
    await amqp.assertQueue(queue, { deadLetterExchange });
    await amqp.bindQueue(queue, exchange, '');
  }
  await amqp.consume('work', () => {});
  await ui.list('map');
  await page.locator('.node').first().waitFor();
  assert.deepEqual(await page.locator('.node .title').allTextContents(), ['jobs', 'work', 'again', 'wait']);
});

uiTest('the routing tester gives reasons and publishes nothing', async (ui) => {
  const { page, amqp } = ui;
  await declare(amqp);
  await ui.list('tester', { exchange: 'events', key: 'order.paid' });
  await ui.see('It would reach 1 queue');
  assert.match(await page.locator('.matched').textContent(), /^Matches: <img.*order\.\*.{5}/);
  assert.match(await page.locator('.missed').textContent(), /^Does not match: audit <b>\.#.{5}/);
  await ui.fill({ 'Routing key': 'astray' });
  await ui.press('Test');
  await ui.see('It would reach no queue.');
  await page.getByRole('heading', { name: '2. spare' }).waitFor();

  await amqp.bindQueue('audit', 'amq.match', '', { size: 2 });
  await ui.press('Add header');
  await ui.fill({ Exchange: 'amq.match', 'Header 1 name': 'size', 'Header 1 value': '2' });
  await ui.press('Test');
  await ui.see('It would reach 1 queue: audit');
  assert.equal((await amqp.checkQueue('audit')).messageCount, 0);
});

uiTest('the trace shows what passes its filter, and stands still while it is read', async (ui) => {
  const { page, amqp } = ui;
  await declare(amqp);
  await ui.list('trace');
  await ui.fill({ Exchange: 'events' });
  await ui.press('Start');
  await ui.see('Waiting for a message');
  amqp.sendToQueue('apart', Buffer.from('filtered out'));
  amqp.publish('events', '<b>.x', Buffer.from(markup), { headers: { [markup]: markup } });
  await page.locator('.entry summary').click();
  assert.equal(await page.locator('.entry pre').textContent(), markup);

  amqp.publish('events', 'astray', Buffer.from('second'));
  await ui.see('1 held back');
  assert.equal(await page.locator('.entry').count(), 1);
  await page.locator('.entry summary').click();
  await page.mouse.move(0, 0);
  await page.locator('.entry', { hasText: 'second' }).getByText('unrouted').waitFor();
  const ended = page.waitForEvent('requestfailed', (request) => request.url().includes('/trace/'));
  await ui.press('Stop');
  await ended;
});
