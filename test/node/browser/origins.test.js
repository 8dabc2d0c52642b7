import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { test } from 'node:test';
import {
  allowedOrigin, asGuest, httpURL, launch, makeToken, openChannel, patience, serveBlankPage, sockets,
} from './harness.js';

const site = await serveBlankPage();
const open = await launch({ 'app.test': site, 'other.test': site, 'rebound.test': new URL(httpURL).host });
const local = await open(`http://${site}/`);
const allowed = await open(allowedOrigin);
const other = await open('http://other.test/');
// A site whose name has come to resolve to the broker shares the broker's origin.
const rebound = await open('http://rebound.test/readyz');
const amqp = await openChannel();

const guest = ['login:guest', 'passcode:guest'];

// Returns the first frame that the broker sends.
const logIn = (page, url, headers) =>
  page.evaluate(
    ([url, frame]) =>
      new Promise((resolve) => {
        const socket = new WebSocket(url, ['v12.stomp']);
        socket.onopen = () => socket.send(frame);
        socket.onmessage = ({ data }) => resolve(data);
        socket.onclose = () => resolve('no frame');
      }),
    [url, ['CONNECT', 'accept-version:1.2', ...headers, '', '\0'].join('\n')],
  );

// Returns the status that the page sees, and how many messages reached a new queue.
async function publish(page, broker, options) {
  const { queue } = await amqp.assertQueue(randomUUID());
  const status = await page.evaluate(
    ([url, init]) => fetch(url, { method: 'POST', body: 'hello', ...init }).then(({ status }) => status, () => 'blocked'),
    [`${broker}/v1/queues/${queue}/messages`, options],
  );
  return [status, (await amqp.checkQueue(queue)).messageCount];
}

for (const [listener, url] of Object.entries(sockets)) {
  test(`${listener}: a page from loopback logs in as guest`, patience, async () => {
    assert.match(await logIn(local, url, guest), /^CONNECTED\n/);
  });

  test(`${listener}: a page of another site is refused the socket`, patience, async () => {
    const reported = other.waitForEvent('console', (message) => message.text().includes(url));
    assert.equal(await logIn(other, url, guest), 'no frame');
    assert.match((await reported).text(), /403/);
  });

  test(`${listener}: an allowed site logs in with a token, but not as guest`, patience, async () => {
    assert.match(await logIn(allowed, url, guest), /^ERROR\n.*guest/s);
    assert.match(await logIn(allowed, url, []), /^ERROR\n.*guest/s);
    const token = await makeToken({ publish: ['anything'] });
    assert.match(await logIn(allowed, url, ['login:page', `passcode:${token}`]), /^CONNECTED\n/);
  });
}

test('fetch: a page from loopback publishes as guest', patience, async () => {
  assert.deepEqual(await publish(local, httpURL, { headers: asGuest }), [201, 1]);
});

test('fetch: a page of another site publishes nothing', patience, async () => {
  assert.deepEqual(await publish(other, httpURL, { headers: asGuest }), ['blocked', 0]);
  // This request needs no preflight, so it reaches the broker, and its answer is opaque.
  assert.deepEqual(await publish(other, httpURL, { mode: 'no-cors', credentials: 'include' }), [0, 0]);
});

test('fetch: an allowed site is not guest', patience, async () => {
  assert.deepEqual(await publish(allowed, httpURL, { headers: asGuest }), [401, 0]);
});

test("a site whose name resolves to the broker's address is not guest", patience, async () => {
  assert.match(await logIn(rebound, 'ws://rebound.test/ws', guest), /^ERROR\n.*guest/s);
  assert.deepEqual(await publish(rebound, 'http://rebound.test', { headers: asGuest }), [401, 0]);
});
