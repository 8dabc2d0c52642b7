// What the browser tests share. Whatever it starts ends with the test file.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { after } from 'node:test';
import { connect } from 'amqplib';
import { chromium } from 'playwright-core';

/** @param {string} name */
function setting(name) {
  const value = process.env[name];
  assert.ok(value, `${name} is not set: run these tests with .ci/test-browser`);
  return value;
}

export const amqpURL = setting('AMQP_URL');
export const httpURL = new URL(setting('HTTP_URL')).origin;
export const sockets = { '/ws': `${httpURL.replace('http', 'ws')}/ws`, '--web-stomp': setting('WEB_STOMP_URL') };
export const asGuest = { Authorization: `Basic ${btoa('guest:guest')}` };

/** The origin that the broker's --allow-origin names. */
export const allowedOrigin = 'http://app.test';

/** Only a failing test waits this long. */
export const patience = { timeout: 60_000 };

/** @type {(() => unknown)[]} */
const cleanups = [];
after(async () => {
  for (const cleanup of cleanups.reverse()) await cleanup();
});

/**
 * Starts a Chromium that can reach only 127.0.0.1.
 * @param {Record<string, string>} [sites] the loopback HOST:PORT behind each name
 */
export async function launchBrowser(sites = {}) {
  const rules = Object.entries(sites).map(([name, address]) => `MAP ${name} ${address}`);
  const browser = await chromium.launch({
    executablePath: setting('CHROMIUM'),
    args: [
      `--host-resolver-rules=${[...rules, 'MAP * ~NOTFOUND', 'EXCLUDE 127.0.0.1'].join(',')}`,
      '--no-proxy-server',
      '--disable-gpu',
      '--disable-quic',
    ],
  });
  cleanups.push(() => browser.close());
  return browser;
}

/**
 * Starts a browser, and returns a function that opens a page in it.
 * @param {Record<string, string>} [sites] as for launchBrowser
 */
export async function launch(sites) {
  const context = await (await launchBrowser(sites)).newContext({ locale: 'en-US' });
  return async (/** @type {string} */ url) => {
    const page = await context.newPage();
    await page.goto(url);
    return page;
  };
}

/**
 * @param {import('node:net').Server} server
 * @returns {Promise<string>} its HOST:PORT
 */
export async function listen(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  cleanups.push(() => server.close());
  return `127.0.0.1:${/** @type {import('node:net').AddressInfo} */ (server.address()).port}`;
}

export function serveBlankPage() {
  return listen(createServer((_, response) => response.setHeader('Content-Type', 'text/html').end('<!doctype html>')));
}

/**
 * @param {string} name
 * @param {string} url the broker's
 * @param {string[]} flags
 */
export function runExample(name, url, ...flags) {
  const child = spawn(join(setting('EXAMPLES'), name), ['-url', url, ...flags]);
  child.stderr.pipe(process.stderr);
  cleanups.push(() => child.kill());
  return child;
}

/**
 * @param {string} name
 * @param {string} url the broker's
 * @returns {Promise<string>} the HOST:PORT of the example's page
 */
export async function serveExample(name, url) {
  const { stderr } = runExample(name, url, '-listen', '127.0.0.1:0');
  for await (const line of createInterface(stderr)) {
    const address = /open http:\/\/([^/]+)/.exec(line)?.[1];
    if (address) return address;
  }
  throw new Error(`the ${name} example did not start`);
}

export async function openChannel() {
  const connection = await connect(amqpURL);
  cleanups.push(() => connection.close());
  return connection.createConfirmChannel();
}

/**
 * @param {{publish?: string[], consume?: {exchange: string, key: string}[]}} scope
 * @returns {Promise<string>}
 */
export async function makeToken(scope) {
  const response = await fetch(`${httpURL}/v1/tokens`, { method: 'POST', headers: asGuest, body: JSON.stringify(scope) });
  assert.ok(response.ok, `the broker answered ${response.status}`);
  return (await response.json()).token;
}
