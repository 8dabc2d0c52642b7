/* global document */
import assert from 'node:assert/strict';
import { api, everything, segments, signIn, uiTest } from './rig.js';

const password = 'pässword: 日本語';

async function makeUser(ui, name, tags, rights = everything) {
  await api('PUT', segments('users', name), { password, tags });
  await api('PUT', segments('permissions', ui.vhost, name), rights);
}

uiTest('signing in keeps no password, and an ended session returns to the same page', async (ui) => {
  const { page } = ui;
  ui.refusals = [401];
  await makeUser(ui, 'zoë', ['management']);
  await ui.amqp.assertQueue('deep/link');
  await ui.detail('queues', 'deep/link');
  await signIn(page, 'zoë', 'wrong');
  await page.getByRole('alert').waitFor();
  await signIn(page, 'zoë', password);
  await ui.heading('deep/link');
  await page.reload();
  await ui.card('Settings').waitFor();

  const kept = await page.evaluate(() => JSON.stringify([{ ...sessionStorage }, { ...localStorage }, document.cookie, document.URL, document.body.innerHTML]));
  assert.match(kept, /warren\.ticket/);
  for (const secret of [password, Buffer.from(`zoë:${password}`).toString('base64')]) assert.ok(!kept.includes(secret));
  assert.deepEqual(await page.context().storageState({ indexedDB: true }), { cookies: [], origins: [] });

  await api('PUT', 'users/zo%C3%AB', { password: 'another', tags: ['management'] });
  await ui.see('Your session has ended.');
  await signIn(page, 'zoë', 'another');
  await ui.heading('deep/link');

  await ui.press('Sign out');
  await ui.heading('Sign in');
  assert.equal(await page.evaluate(() => sessionStorage.length), 0);
}, { signedOut: true });

uiTest('each role sees only its screens, and a missing right does not end the session', async (ui) => {
  const { page } = ui;
  ui.refusals = [401];
  await ui.amqp.assertQueue('guarded');
  const common = ['Overview', 'Queues', 'Exchanges', 'Map', 'Routing tester', 'Connections', 'Channels', 'Consumers'];
  for (const [role, more] of [['management', []], ['policymaker', ['Policies']], ['monitoring', ['Nodes']]]) {
    await makeUser(ui, role, [role], { configure: '', write: '', read: '' });
    await ui.visit('users');
    await signIn(page, role, password);
    await ui.see('This screen needs the administrator tag.');
    const links = await page.getByRole('navigation').getByRole('link').allTextContents();
    assert.deepEqual(links.map((text) => text.replace(/\d+$/, '')), [...common, ...more]);

    await ui.detail('queues', 'guarded');
    await ui.press('Delete');
    await ui.dialog.getByRole('button', { name: 'Delete' }).click();
    await ui.dialog.getByRole('alert').getByText(/refused/i).waitFor();
    await ui.press('Cancel');
    await ui.press('Sign out');
  }
}, { signedOut: true });
