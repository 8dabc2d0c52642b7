// Usage: node worker.js URL QUEUE [JOB]
// Takes jobs one at a time and prints each as a line of JSON. It never finishes
// JOB, and closes its connection when its standard input ends.
import { connect } from 'amqplib';

const [url, queue, endlessJob] = process.argv.slice(2);

const connection = await connect(url);
const channel = await connection.createChannel();

/** @param {import('amqplib').ConsumeMessage | null} message null if the queue was deleted */
function work(message) {
  if (message === null) throw new Error(`the broker cancelled the consumer of ${queue}`);
  const job = message.content.toString();
  if (job !== endlessJob) channel.ack(message);
  console.log(JSON.stringify({ job, redelivered: message.fields.redelivered }));
}

await channel.assertQueue(queue, { durable: true });
await channel.prefetch(1);
await channel.consume(queue, work);

process.stdin.resume().on('end', async () => {
  await channel.close(); // sends the last ack, which closing the connection could overtake
  await connection.close();
});
