// Loaded before amqplib's own tests, so that they reach the broker at AMQP_URL.
const net = require('node:net');
const test = require('node:test');

const broker = new URL(process.env.AMQP_URL ?? '');
const connect = net.connect;
const it = test.it;

// Most of the tests cannot be given an address, and dial the default port.
Object.assign(net, {
  /** @type {(options: net.TcpNetConnectOpts, onConnect: () => void) => net.Socket} */
  connect(options, onConnect) {
    const address = options.port === 5672 ? { host: broker.hostname, port: Number(broker.port) } : {};
    return connect({ ...options, ...address }, onConnect);
  },
});

const leftOut = new Map([
  ['Connection refused', 'uses no broker, and a fixed port'],
  ['with a given connection timeout', 'uses no broker, and a fixed port'],
  ['ipv6', 'would be sent to the same address as the others, and prove nothing'],
]);

Object.assign(test, {
  /** @type {(name: string, body: () => void) => Promise<void>} */
  it: (name, body) => it(name, { skip: leftOut.get(name), timeout: 60_000 }, body),
});
