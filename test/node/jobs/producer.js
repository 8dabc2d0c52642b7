// Usage: node producer.js URL QUEUE JOB...
// Publishes each job, and exits once the broker has confirmed them all.
import { connect } from 'amqplib';

const [url, queue, ...jobs] = process.argv.slice(2);

const connection = await connect(url);
const channel = await connection.createConfirmChannel();
await channel.assertQueue(queue, { durable: true });
for (const job of jobs) {
  channel.sendToQueue(queue, Buffer.from(job), { persistent: true });
}
await channel.waitForConfirms();
await connection.close();
