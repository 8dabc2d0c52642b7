import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { test } from 'node:test';
import { connect } from 'amqplib';

const url = process.env.AMQP_URL;
assert.ok(url, 'AMQP_URL must name the broker to test');

const options = { timeout: 60_000 };
const inHere = { cwd: import.meta.dirname, stdio: ['pipe', 'pipe', 'inherit'] };
const fresh = (job) => ({ job, redelivered: false });
const again = (job) => ({ job, redelivered: true });

// Publishes jobs to a new queue, whose `remove` returns how many were left in it.
function queueOf(...jobs) {
  const name = `jobs-${randomUUID()}`;
  execFileSync(process.execPath, ['producer.js', url, name, ...jobs], { ...inHere, ...options });
  return {
    name,
    async remove() {
      const connection = await connect(url);
      try {
        const channel = await connection.createChannel();
        return (await channel.deleteQueue(name)).messageCount;
      } finally {
        await connection.close();
      }
    },
  };
}

function startWorker(t, queue, ...args) {
  const child = spawn(process.execPath, ['worker.js', url, queue.name, ...args], inHere);
  t.after(() => child.kill('SIGKILL'));
  const exited = once(child, 'exit');
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  return {
    async next() {
      const { value, done } = await lines.next();
      assert.ok(!done, 'the worker exited early');
      return JSON.parse(value);
    },
    async kill() {
      child.kill('SIGKILL');
      assert.deepEqual(await exited, [null, 'SIGKILL']);
    },
    async stop() {
      child.stdin.end();
      assert.deepEqual(await exited, [0, null]);
    },
  };
}

test('the job of a killed worker goes to one that is already running', options, async (t) => {
  const queue = queueOf('first', 'second', 'third');
  const doomed = startWorker(t, queue, 'second');
  assert.deepEqual(await doomed.next(), fresh('first'));
  assert.deepEqual(await doomed.next(), fresh('second'));

  const survivor = startWorker(t, queue);
  assert.deepEqual(await survivor.next(), fresh('third'));
  await doomed.kill();
  assert.deepEqual(await survivor.next(), again('second'));

  await survivor.stop();
  assert.equal(await queue.remove(), 0);
});

test('a job outlives one killed worker after another', options, async (t) => {
  const queue = queueOf('job');
  for (const expected of [fresh('job'), again('job')]) {
    const doomed = startWorker(t, queue, 'job');
    assert.deepEqual(await doomed.next(), expected);
    await doomed.kill();
  }

  const last = startWorker(t, queue);
  assert.deepEqual(await last.next(), again('job'));
  await last.stop();
  assert.equal(await queue.remove(), 0);
});
