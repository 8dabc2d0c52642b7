import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { httpURL } from '../harness.js';
import { api, markup, segments, uiTest } from './rig.js';

uiTest('a user is created, given rights, edited and deleted', async (ui) => {
  const { vhost } = ui;
  const name = `${markup}/user`;
  ui.refusals = [400, 404];
  await ui.visit('users');
  await ui.press('New user');
  await ui.fill({ Name: 'guest', Password: 'secret' });
  await ui.press('Create');
  await ui.see('That name is taken.');
  await ui.fill({ Name: name });
  await ui.submit('Create');
  await ui.heading(name);

  const login = await fetch(`${httpURL}/api/whoami`, { headers: { Authorization: `Basic ${btoa(`${name}:secret`)}` } });
  assert.equal((await login.json()).reason, 'Not management user');

  await ui.press('Set permissions');
  await ui.dialog.getByLabel('Vhost').selectOption(vhost);
  await ui.fill({ Configure: '(' });
  await ui.press('Save');
  await ui.dialog.getByRole('alert').waitFor();
  await ui.fill({ Configure: '', Write: '^a' });
  await ui.submit('Save');
  assert.deepEqual(await api('GET', segments('permissions', vhost, name)), { user: name, vhost, configure: '', write: '^a', read: '.*' });

  await api('PUT', segments('topic-permissions', vhost, name), { exchange: '', write: '', read: '' });
  await ui.press('Set a topic permission');
  await ui.dialog.getByLabel('Vhost').selectOption(vhost);
  await ui.fill({ Write: '^{username}' });
  await ui.submit('Save');
  await ui.card('Topic permissions').getByText('^{username}').waitFor();
  await ui.press(`Remove ${name} in ${vhost} on amq.default`);
  await ui.submit('Remove');
  assert.deepEqual((await api('GET', segments('topic-permissions', vhost, name))).map(({ exchange }) => exchange), ['amq.topic']);
  await ui.press(`Remove ${name} in ${vhost} on amq.topic`);
  await ui.submit('Remove');
  await ui.see('None, so any routing key may be used.');

  await ui.press('Edit');
  await ui.dialog.getByLabel('monitoring').check();
  await api('PUT', segments('users', name), { password: 'changed meanwhile', tags: [] });
  await ui.submit('Save');
  const whoami = await fetch(`${httpURL}/api/whoami`, { headers: { Authorization: `Basic ${btoa(`${name}:changed meanwhile`)}` } });
  assert.deepEqual((await whoami.json()).tags, ['monitoring']);

  await ui.press('Delete');
  await ui.submit('Delete');
  assert.equal(await api('GET', segments('users', name)), undefined);
});

uiTest('a vhost is created, limited and deleted', async (ui) => {
  ui.refusals = [404];
  const limits = async () => (await api('GET', segments('vhost-limits', markup)))[0].value;
  await ui.visit('vhosts');
  await ui.press('New vhost');
  await ui.fill({ Name: markup, Description: markup });
  await ui.submit('Create');
  await ui.card('Permissions').getByRole('link', { name: 'guest' }).waitFor();
  await ui.press('Set limits');
  await ui.fill({ 'Most queues': '0', 'Most connections': '12' });
  await ui.submit('Save');
  await ui.card('Limits').getByText('12').waitFor();
  await ui.press('Set limits');
  await ui.fill({ 'Most connections': '' });
  await ui.submit('Save');
  assert.deepEqual(await limits(), { 'max-queues': 0 });
  await ui.press('Delete');
  await ui.submit('Delete');
  assert.equal(await api('GET', segments('vhosts', markup)), undefined);
});

uiTest('a policy is created, shown on its queue, edited and deleted', async (ui) => {
  ui.refusals = [404];
  await ui.amqp.assertQueue('orders');
  await ui.list('policies');
  await ui.press('New policy');
  await ui.press('Add setting');
  await ui.press('Add setting');
  await ui.fill({
    Name: markup, Pattern: '^ord', 'Setting 1 name': 'max-length', 'Setting 1 value': '5', 'Setting 2 name': 'dead-letter-exchange', 'Setting 2 value': '"7"',
  });
  await ui.submit('Create');
  await ui.detail('queues', 'orders');
  await ui.card('Settings').getByText('max-length: 5').waitFor();
  await ui.card('Settings').getByRole('link', { name: markup }).click();
  await ui.press(`Edit ${markup}`);
  await ui.fill({ Priority: '3' });
  await ui.submit('Save');
  const { priority, definition } = await api('GET', segments('policies', ui.vhost, markup));
  assert.deepEqual([priority, definition], [3, { 'max-length': 5, 'dead-letter-exchange': '7' }]);
  await ui.press(`Delete ${markup}`);
  await ui.submit('Delete');
  await ui.see('No policies match.');
});

uiTest('definitions are checked, imported and exported', async (ui) => {
  const { page, vhost } = ui;
  ui.refusals = [400];
  const check = async (definitions) => {
    await page.getByLabel('Definitions file').setInputFiles({ name: 'd.json', mimeType: 'application/json', buffer: Buffer.from(JSON.stringify(definitions)) });
    await ui.press('Check the file');
  };
  await ui.list('definitions');
  await check({ exchanges: [{ name: 'odd', type: 'no-such-type' }] });
  await page.getByRole('alert').getByText('odd').waitFor();
  await check({ queues: [{ name: markup, durable: true }], parameters: [{ component: 'shovel', name: 'mover', value: {} }] });
  await ui.dialog.getByRole('cell', { name: 'mover' }).waitFor();
  await ui.dialog.getByText(`Into vhost ${vhost}`).waitFor();
  assert.equal(await api('GET', segments('queues', vhost, markup)), undefined);
  await ui.submit('Import');

  const [download] = await Promise.all([page.waitForEvent('download'), ui.press('Download')]);
  const { queues } = JSON.parse(await readFile(await download.path(), 'utf8'));
  assert.deepEqual(queues.map(({ name }) => name), [markup]);
});
