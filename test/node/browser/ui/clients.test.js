import assert from 'node:assert/strict';
import { markup, uiTest } from './rig.js';

uiTest('consumers and channels lead to their connection, which can be closed', async (ui) => {
  const { page, amqp, connection } = ui;
  await amqp.assertQueue('work');
  await amqp.prefetch(17);
  await amqp.consume('work', () => {}, { consumerTag: markup });
  await ui.detail('queues', 'work');
  await ui.card('Consumers').getByText(markup).waitFor();
  await ui.list('consumers');
  await page.getByRole('row', { name: markup }).getByRole('link', { name: 'work' }).waitFor();
  await ui.list('channels');
  await page.getByRole('row', { name: 'confirms' }).getByRole('cell', { name: '17', exact: true }).waitFor();
  await ui.list('connections');
  await page.getByRole('searchbox').fill('no such client');
  await ui.see('No connections match.');
  await page.getByRole('searchbox').fill('ONERROR');
  await page.getByRole('row', { name: markup }).getByRole('link').click();
  await ui.card('Client properties').getByText(markup).waitFor();
  await ui.card('Channels').getByText('confirms').waitFor();

  ui.refusals = [404];
  const closed = new Promise((resolve) => connection.on('close', resolve));
  await ui.press('Close connection');
  await ui.fill({ Reason: 'Wartung für 日本' });
  await ui.submit('Close connection');
  assert.match((await closed).message, /320.*Wartung für 日本/);
  await ui.heading('Connections');
});
