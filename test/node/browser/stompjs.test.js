/* global StompJs */
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { describe, test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { launch, openChannel, patience, serveBlankPage, sockets } from './harness.js';

const open = await launch();
const page = await open(`http://${await serveBlankPage()}/`);
const bundle = new URL('../node_modules/@stomp/stompjs/bundles/stomp.umd.js', import.meta.url);
await page.addScriptTag({ path: fileURLToPath(bundle) });
const amqp = await openChannel();

// Runs in the page, and returns a client whose calls wait for their receipts.
async function connectInPage(config) {
  const stomp = new StompJs.Client({ connectHeaders: { login: 'guest', passcode: 'guest' }, reconnectDelay: 0, ...config });
  const closed = new Promise((resolve) => (stomp.onWebSocketClose = () => resolve()));
  const failed = new Promise((_, reject) => {
    stomp.onStompError = ({ headers, body }) => reject(new Error(`${headers.message}: ${body}`));
  });
  const until = (start) => Promise.race([new Promise(start), failed]);
  let receipts = 0;
  const receipted = (act) =>
    until((resolve) => {
      const receipt = String(++receipts);
      stomp.watchForReceipt(receipt, () => resolve());
      act(receipt);
    });

  const messages = [];
  const transactions = {};
  let taken = 0;
  let arrived;
  const keep = (message) => {
    messages.push(message);
    arrived?.();
  };
  stomp.onUnhandledMessage = keep; // as replies to a /temp-queue/ are
  stomp.activate();
  await until((resolve) => (stomp.onConnect = resolve));

  return {
    negotiated: () => [stomp.connectedVersion, stomp.webSocket.protocol],
    subscribe: (destination, headers) => receipted((receipt) => stomp.subscribe(destination, keep, { ...headers, receipt })),
    send(destination, body, headers) {
      const content = typeof body === 'string' ? { body } : { binaryBody: body };
      return receipted((receipt) => stomp.publish({ destination, ...content, headers: { ...headers, receipt } }));
    },
    async take() {
      while (taken === messages.length) await until((resolve) => (arrived = resolve));
      const { body, binaryBody, headers } = messages[taken];
      return { index: taken++, body, bytes: binaryBody, headers };
    },
    settle: (how, index, headers) => receipted((receipt) => messages[index][how]({ ...headers, receipt })),
    begin: (id) => void (transactions[id] = stomp.begin(id)),
    end: (how, id) => transactions[id][how](),
    disconnect: () => stomp.deactivate(),
    closed: () => closed,
  };
}

const next = (queue) =>
  new Promise((resolve) => {
    amqp.consume(queue, (message) => amqp.cancel(message.fields.consumerTag).then(() => resolve(message)), { noAck: true });
  });

async function drain(queue) {
  const bodies = [];
  for (let message; (message = await amqp.get(queue, { noAck: true })); ) bodies.push(String(message.content));
  return bodies;
}

for (const [listener, brokerURL] of Object.entries(sockets)) {
  // Each method of the result calls the client in the page.
  async function connect(config) {
    const handle = await page.evaluateHandle(connectInPage, { brokerURL, ...config });
    const methods = await handle.evaluate((client) => Object.keys(client));
    const call = (method, ...args) => handle.evaluate((client, [method, args]) => client[method](...args), [method, args]);
    return Object.fromEntries(methods.map((method) => [method, call.bind(null, method)]));
  }

  // A scenario gets a client, and a name that no other uses.
  const scenario = (title, run, config) =>
    test(title, patience, async () => {
      const name = randomUUID();
      await run({ client: await connect(config), name, queue: `/queue/${name}` });
    });

  describe(`stompjs over ${listener}`, () => {
    scenario('a queue keeps messages in order for a later subscriber', async ({ client, queue }) => {
      assert.deepEqual(await client.negotiated(), ['1.2', 'v12.stomp']);
      for (const body of ['a', 'größe 🐇', '']) await client.send(queue, body, { persistent: 'true' });
      const reader = await connect();
      await reader.subscribe(queue);
      for (const body of ['a', 'größe 🐇', '']) assert.equal((await reader.take()).body, body);
    });

    scenario('a topic reaches each matching subscriber', async ({ client, name }) => {
      const [oneWord, anyWords] = [await connect(), await connect()];
      await oneWord.subscribe(`/topic/${name}.*`);
      await anyWords.subscribe(`/topic/${name}.#`);
      for (const key of [`other.${name}`, `${name}.a.b`, `${name}.a`]) await client.send(`/topic/${key}`, key);
      assert.equal((await oneWord.take()).body, `${name}.a`);
      assert.equal((await anyWords.take()).body, `${name}.a.b`);
      assert.equal((await anyWords.take()).body, `${name}.a`);
    });

    for (const [ack, left] of Object.entries({ auto: [], client: ['c'], 'client-individual': ['a', 'c'] })) {
      scenario(`with ack:${ack}, acking b of a, b, c leaves [${left}]`, async ({ client, name, queue }) => {
        await client.subscribe(queue, { ack });
        for (const body of 'abc') await client.send(queue, body);
        for (const body of 'abc') assert.equal((await client.take()).body, body);
        if (ack !== 'auto') await client.settle('ack', 1);
        await client.disconnect();
        assert.deepEqual(await drain(name), left);
      });
    }

    scenario('NACK requeues, unless told not to', async ({ client, name, queue }) => {
      await client.subscribe(queue, { ack: 'client-individual' });
      await client.send(queue, 'job');
      await client.settle('nack', (await client.take()).index);
      const again = await client.take();
      assert.deepEqual([again.body, again.headers.redelivered], ['job', 'true']);
      await client.settle('nack', again.index, { requeue: 'false' });
      await client.disconnect();
      assert.deepEqual(await drain(name), []);
    });

    for (const [how, input, output] of [['commit', [], ['result']], ['abort', ['job'], []]]) {
      scenario(`${how} applies to a transaction's ACK and SEND together`, async ({ client, name, queue }) => {
        await amqp.assertQueue(`${name}.out`);
        await client.subscribe(queue, { ack: 'client' });
        await client.send(queue, 'job');
        await client.begin('tx');
        await client.settle('ack', (await client.take()).index, { transaction: 'tx' });
        await client.send(`${queue}.out`, 'result', { transaction: 'tx' });
        assert.deepEqual(await drain(`${name}.out`), []);
        await client.end(how, 'tx');
        await client.disconnect();
        assert.deepEqual([await drain(name), await drain(`${name}.out`)], [input, output]);
      });
    }

    scenario('an error names its cause, and the socket closes', async ({ client, name }) => {
      await assert.rejects(client.subscribe(`/amq/queue/${name}`), new RegExp(`not_found: .*${name}`));
      await client.closed();
    });

    scenario('STOMP asks and AMQP replies', async ({ client, name, queue }) => {
      await client.send(queue, 'ping', { 'reply-to': '/temp-queue/answers', 'correlation-id': '42' });
      const { content, properties } = await next(name);
      assert.equal(String(content), 'ping');
      amqp.sendToQueue(properties.replyTo, Buffer.from('pong'), { correlationId: properties.correlationId });
      const { body, headers } = await client.take();
      assert.deepEqual([body, headers['correlation-id'], headers.subscription], ['pong', '42', '/temp-queue/answers']);
    });

    scenario('AMQP asks and STOMP replies', async ({ client, name, queue }) => {
      await client.subscribe(queue);
      const { queue: replyTo } = await amqp.assertQueue('', { exclusive: true });
      amqp.sendToQueue(name, Buffer.from('ping'), { replyTo, correlationId: '42' });
      const { body, headers } = await client.take();
      assert.equal(body, 'ping');
      await client.send(headers['reply-to'], 'pong', { 'correlation-id': headers['correlation-id'] });
      const { content, properties } = await next(replyTo);
      assert.deepEqual([String(content), properties.correlationId], ['pong', '42']);
    });

    scenario('a binary body goes to AMQP and back', async ({ client, name, queue }) => {
      const bytes = Uint8Array.from({ length: 70_000 }, (_, i) => i);
      await client.send(queue, bytes);
      const { content } = await next(name);
      assert.deepEqual(new Uint8Array(content), bytes);
      amqp.sendToQueue(name, content);
      await client.subscribe(queue);
      assert.deepEqual((await client.take()).bytes, bytes);
    });

    scenario('a frame split over many messages arrives whole', async ({ client, queue }) => {
      const body = 'größe '.repeat(100);
      await client.subscribe(queue);
      await client.send(queue, body);
      assert.equal((await client.take()).body, body);
    }, { splitLargeFrames: true, maxWebSocketChunkSize: 16 });

    scenario('awkward headers go to AMQP and back', async ({ client, name, queue }) => {
      const awkward = { colon: 'a:b::c', lines: 'one\r\ntwo\nthree', slash: 'a\\b', größe: '日本語 🐇' };
      await client.send(queue, 'out', awkward);
      assert.deepEqual((await next(name)).properties.headers, awkward);
      amqp.sendToQueue(name, Buffer.from('back'), { headers: awkward });
      await client.subscribe(queue);
      const { headers } = await client.take();
      for (const [key, value] of Object.entries(awkward)) assert.equal(headers[key], value);
    });
  });
}
