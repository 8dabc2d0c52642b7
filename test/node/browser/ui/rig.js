// Each test of the UI gets a vhost and a signed-in page, and fails if that page complains.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { connect } from 'amqplib';
import { amqpURL, asGuest, httpURL, launchBrowser, patience } from '../harness.js';

/** @typedef {import('playwright-core').Page} Page */

export const markup = '<img src=x onerror=alert(1)><b>&amp;';
export const everything = { configure: '.*', write: '.*', read: '.*' };

/** @param {string[]} names */
export const segments = (...names) => names.map(encodeURIComponent).join('/');

/** @param {string} method @param {string} path under /api/ @param {object} [body] */
export async function api(method, path, body) {
  const response = await fetch(`${httpURL}/api/${path}`, { method, headers: asGuest, body: JSON.stringify(body) });
  const text = await response.text();
  if (method === 'GET' && response.status === 404) return undefined;
  assert.ok(response.ok, `${method} ${path}: ${response.status} ${text}`);
  return text && JSON.parse(text);
}

const browser = await launchBrowser();

/** @param {Page} page @param {string} name @param {string} password */
export async function signIn(page, name, password) {
  await page.getByLabel('User name').fill(name);
  await page.getByLabel('Password').fill(password);
  await page.keyboard.press('Enter');
}

/** @returns {Promise<{page: Page, complaints: string[]}>} */
async function openPage() {
  const page = await (await browser.newContext({ locale: 'en-US', viewport: { width: 1280, height: 900 } })).newPage();
  /** @type {string[]} */
  const complaints = [];
  page.on('pageerror', (error) => complaints.push(String(error.stack)));
  page.on('dialog', (dialog) => complaints.push(`a script said ${dialog.message()}`));
  // Violations of the content security policy are console errors.
  page.on('console', (message) => ['error', 'warning'].includes(message.type()) && complaints.push(`${message.text()} ${message.location().url}`));
  page.on('request', (request) => new URL(request.url()).origin === httpURL || complaints.push(`it fetched ${request.url()}`));
  await page.goto(httpURL);
  return { page, complaints };
}

const shared = await openPage();
await signIn(shared.page, 'guest', 'guest');
await shared.page.getByRole('navigation').waitFor();

export class Rig {
  /** The statuses of the refusals that the test provokes, which the browser logs. @type {number[]} */
  refusals = [];

  /** @param {Page} page @param {string} vhost @param {import('amqplib').ChannelModel} connection @param {import('amqplib').ConfirmChannel} amqp */
  constructor(page, vhost, connection, amqp) {
    this.connection = connection;
    this.amqp = amqp;
    this.page = page;
    this.vhost = vhost;
    this.dialog = page.getByRole('dialog');
  }

  /** Opens a screen, and waits until it has replaced the last. @param {string} address */
  async visit(address) {
    const before = await this.page.locator('main').elementHandle();
    await this.page.goto(`${httpURL}/#/${address}`);
    await before?.waitForElementState('hidden');
  }

  /** @param {string} section @param {Record<string, string>} [params] */
  list = (section, params) => this.visit(`${section}?${new URLSearchParams({ vhost: this.vhost, ...params })}`);

  /** @param {string} section @param {string} name */
  detail = (section, name) => this.visit(segments(section, this.vhost, name));

  /** @param {string} name */
  press = (name) => this.page.getByRole('button', { name, exact: true }).click();

  /** @param {string} name */
  card = (name) => this.page.getByRole('region', { name, exact: true });

  /** @param {string} name */
  heading = (name) => this.page.getByRole('heading', { name, exact: true, level: 1 }).waitFor();

  /** @param {string | RegExp} text */
  see = (text) => this.page.getByText(text).first().waitFor();

  /** @param {Record<string, string>} fields by label */
  async fill(fields) {
    const scope = this.page.locator('dialog, body:not(:has(dialog)) main');
    for (const [label, value] of Object.entries(fields)) await scope.getByLabel(label, { exact: true }).fill(value);
  }

  /** Sends the dialog's form, and waits for it to succeed. @param {string} verb */
  async submit(verb) {
    await this.dialog.getByRole('button', { name: verb, exact: true }).click();
    await this.dialog.waitFor({ state: 'detached' });
  }
}

let made = 0;

/**
 * @param {string} name
 * @param {(rig: Rig) => Promise<void>} body
 * @param {{signedOut?: boolean}} [options] signedOut gives the test a browser profile of its own
 */
export function uiTest(name, body, { signedOut = false } = {}) {
  test(`ui: ${name}`, patience, async (t) => {
    const vhost = `ui/${++made} 100%`;
    await api('PUT', segments('vhosts', vhost));
    const connection = await connect(new URL(`/${segments(vhost)}`, amqpURL).href, { clientProperties: { connection_name: markup } });
    connection.on('error', () => {});
    const { page, complaints } = signedOut ? await openPage() : shared;
    t.after(async () => {
      await connection.close().catch(() => {}); // the test may have closed it
      await (signedOut ? page.context().close() : rig.visit(`between-tests-${made}`));
      await api('DELETE', segments('vhosts', vhost));
      complaints.length = 0;
    });
    const rig = new Rig(page, vhost, connection, await connection.createConfirmChannel());
    await body(rig);
    assert.equal(await page.locator('b, img[src=x]').count(), 0, 'markup became elements');
    assert.deepEqual(complaints.filter((text) => !rig.refusals.some((status) => text.includes(`responded with a status of ${status}`))), []);
  });
}
