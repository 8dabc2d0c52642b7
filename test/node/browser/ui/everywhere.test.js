/* global document, getComputedStyle */
import assert from 'node:assert/strict';
import { api, segments, uiTest } from './rig.js';

uiTest('the keyboard alone finds a queue and publishes to it', async (ui) => {
  const { page, amqp } = ui;
  const keys = async (...names) => {
    for (const name of names) await page.keyboard.press(name);
  };
  const focused = () => page.evaluate(() => [document.activeElement.textContent, getComputedStyle(document.activeElement).outlineStyle]);
  await amqp.assertQueue('by/keyboard');
  await ui.list('queues');
  await keys('/');
  await page.keyboard.type('y/k');
  assert.equal(await page.getByRole('searchbox').inputValue(), 'y/k');

  await keys('Control+k');
  await page.keyboard.type('by/key');
  await keys('Enter');
  await ui.card('Settings').waitFor();
  await keys('Tab', 'Tab');
  assert.deepEqual(await focused(), ['Publish', 'solid']);
  await keys('Enter', 'Escape');
  await ui.dialog.waitFor({ state: 'detached' });
  assert.deepEqual(await focused(), ['Publish', 'solid']);
  await keys('Enter', 'h', 'i', 'Tab', 'Enter');
  await ui.dialog.waitFor({ state: 'detached' });
  assert.equal(String((await amqp.get('by/keyboard')).content), 'hi');
});

uiTest('the theme follows the system until it is switched', async (ui) => {
  const { page } = ui;
  const dark = () => page.evaluate(() => parseInt(getComputedStyle(document.body).backgroundColor.slice(4)) < 128);
  await page.emulateMedia({ colorScheme: 'dark' });
  assert.equal(await dark(), true);
  await ui.press('Switch between light and dark');
  await page.reload();
  assert.equal(await dark(), false);
  await ui.press('Switch between light and dark');
  await page.emulateMedia({ colorScheme: 'light' });
  assert.equal(await dark(), false);
});

uiTest('every screen fits a phone and labels its controls', async (ui) => {
  const { page, amqp, vhost } = ui;
  const long = 'w'.repeat(120);
  await amqp.assertExchange(long, 'topic');
  await amqp.assertQueue(long, { deadLetterExchange: long });
  await amqp.bindQueue(long, long, long);
  await amqp.consume(long, () => {}, { consumerTag: long });
  await api('PUT', segments('policies', vhost, long), { pattern: long, definition: { 'max-length': 1000 } });
  const [connection] = await api('GET', segments('vhosts', vhost, 'connections'));
  const viewport = page.viewportSize();
  await page.setViewportSize({ width: 360, height: 740 });

  const faults = () => page.evaluate(() => [
    ...[document.documentElement, ...document.querySelectorAll('dialog, .scroll:not(.canvas)')].filter((e) => e.scrollWidth > e.clientWidth),
    ...[...document.querySelectorAll('input, select, textarea, button')].filter((e) => !e.labels.length && !e.ariaLabel && !(e.type.match(/button|submit/) && e.textContent)),
  ].map((e) => e.outerHTML.slice(0, 200)));
  const inVHost = (section, more = '') => `${section}?vhost=${segments(vhost)}${more}`;
  for (const [address, loaded, dialog] of [
    ['', 'td'], [inVHost('queues'), 'td', 'New queue'], [segments('queues', vhost, long), 'td button', 'Publish'],
    [inVHost('exchanges'), 'td', 'New exchange'], [segments('exchanges', vhost, long), 'td', 'Delete'],
    [inVHost('map'), '.node'], [inVHost('tester', `&exchange=${long}&key=${long}`), '.matched'], [inVHost('trace'), 'form'],
    [inVHost('connections'), 'td'], [segments('connections', connection.name), '.card:has(td) + .halves'], [inVHost('channels'), 'td'], [inVHost('consumers'), 'td'],
    ['nodes', 'meter'], ['users', 'td', 'New user'], ['users/guest', 'td', 'Set permissions'], ['vhosts', 'td'], [segments('vhosts', vhost), 'td', 'Set limits'],
    [inVHost('policies'), 'td', `Edit ${long}`], ['definitions', 'form'],
  ]) {
    await ui.visit(address);
    await page.locator(loaded).first().waitFor();
    if (dialog) await ui.press(dialog);
    assert.deepEqual(await faults(), [], address);
  }
  await ui.press('Menu');
  await page.getByRole('link', { name: 'Nodes' }).click();
  await ui.heading('Nodes');
  await page.setViewportSize(viewport);
});
