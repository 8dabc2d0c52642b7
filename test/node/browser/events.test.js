/* global EventSource */
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { connect, createServer } from 'node:net';
import { test } from 'node:test';
import { allowedOrigin, httpURL, launch, listen, makeToken, openChannel, patience, serveBlankPage } from './harness.js';

// A network between the page and the broker that loses data, and then goes down.
class Network {
  #links = [];
  #up = Promise.resolve();
  server = createServer(async (page) => {
    page.on('error', () => page.destroy());
    await this.#up;
    const { port, hostname } = new URL(httpURL);
    const broker = connect(port, hostname).on('error', () => page.destroy());
    page.on('close', () => broker.destroy());
    page.pipe(broker).pipe(page);
    this.#links.push({ page, broker });
  });

  // Drops what the broker sends, and resolves once that has included text.
  lose(text) {
    return new Promise((resolve) => {
      for (const { broker } of this.#links) {
        let lost = '';
        broker.unpipe().on('data', (data) => (lost += data).includes(text) && resolve()).resume();
      }
    });
  }

  // Returns the function that brings it up again.
  cut() {
    let restore;
    this.#up = new Promise((resolve) => (restore = resolve));
    for (const { page } of this.#links.splice(0)) page.destroy();
    return restore;
  }
}

const open = await launch({ 'app.test': await serveBlankPage() });
const amqp = await openChannel();

test('an EventSource on an exchange misses nothing across a reconnect', patience, async () => {
  const key = randomUUID();
  const token = await makeToken({ consume: [{ exchange: 'amq.topic', key }] });
  const network = new Network();
  const url = `http://${await listen(network.server)}/v1/exchanges/amq.topic/events?${new URLSearchParams({ key, token })}`;
  const page = await open(allowedOrigin);
  const seen = await page.evaluateHandle((url) => {
    const seen = [];
    const events = new EventSource(url);
    for (const type of ['open', 'error', 'gap', 'problem']) events.addEventListener(type, () => seen.push(`(${type})`));
    events.onmessage = ({ data }) => seen.push(JSON.parse(data).body);
    return seen;
  }, url);
  const until = (text) => page.waitForFunction(([seen, text]) => seen.includes(text), [seen, text]);
  const publish = (body) => {
    amqp.publish('amq.topic', key, Buffer.from(body));
    return amqp.waitForConfirms();
  };

  await until('(open)');
  await publish('before');
  await until('before');
  await Promise.all([network.lose('lost on the way'), publish('lost on the way')]);
  const restore = network.cut();
  await until('(error)');
  await publish('while away');
  restore();
  await until('while away');
  await publish('after\n\ndata: forged');
  await until('after\n\ndata: forged');

  assert.deepEqual(await seen.jsonValue(), [
    '(open)', 'before', '(error)', '(open)', 'lost on the way', 'while away', 'after\n\ndata: forged',
  ]);
});
