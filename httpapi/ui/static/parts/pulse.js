// The broker's overall state. It is followed on every screen, so that the overview's charts
// have a past and trouble shows everywhere.
import { get } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { perSecond, plural, rate } from '../lib/format.js';
import { Feed, slowly } from '../lib/live.js';
import { href } from '../lib/route.js';
import { may } from '../lib/session.js';
import { depthChart, rateChart } from './chart.js';
import { notice } from './layout.js';
import { vhosts } from './vhost.js';

/** A follower is always a few batches behind under load. */
const laggingBatches = 100;

export const rates = rateChart(['Published', 'publish', 'teal'], ['Delivered', 'deliver_get', 'blue'], ['Acked', 'ack', 'amber'], ['Dropped', 'drop_unroutable', 'red']);
export const depths = depthChart();

export const overview = new Feed(() => get('api/overview'), 1, (/** @type {Overview} */ now) => {
  rates.add(now);
  depths.add(now.queue_totals);
});

/** @type {Feed<BrokerNode[]>} */
export const nodes = new Feed(() => get('api/nodes'), slowly);

/** @returns {Polled[]} */
export const pulseFeeds = () => [overview, vhosts, ...(may('monitoring') ? [nodes] : [])];

/** One user's figures must not be shown to the next. */
export function forgetPulse() {
  for (const feed of [overview, nodes, vhosts]) feed.forget();
  rates.clear();
  depths.clear();
}

/** @param {BrokerNode} node */
export const lagging = (node) => node.running && node.lag >= laggingBatches;

/** @param {string} label @param {string} section @param {import('../lib/route.js').Params} [params] */
const seeAlso = (label, section, params) => h('a', { href: href([section], params) }, label);

export const droppingExchanges = () => seeAlso('Find the exchange', 'exchanges', { sort: 'message_stats.drop_unroutable', reverse: 'true' });

export function blockedWarning() {
  const { alarms = [], blocked_connections: blocked = 0 } = overview.value ?? {};
  const short = alarms.map((alarm) => (alarm === 'disk' ? 'disk space' : alarm)).join(' and ');
  return (short !== '' || blocked > 0) && notice('bad', 'Publishers are blocked.',
    [short && `The broker is short of ${short}. `, blocked > 0 && `${plural(blocked, 'connection')} must wait. `, 'Consumers keep running.'],
    seeAlso('See connections', 'connections'));
}

export function warnings() {
  const dropping = overview.value ? rate(overview.value, 'drop_unroutable') : 0;
  const unattended = overview.value?.unattended_queues ?? 0;
  return [
    blockedWarning(),
    ...(nodes.value ?? []).map((node) => (node.running
      ? lagging(node) && notice('warn', `Node ${node.name} is lagging.`, `It is ${node.lag.toLocaleString('en')} batches behind the leader.`, seeAlso('See nodes', 'nodes'))
      : notice('bad', `Node ${node.name} is down.`, 'The cluster needs a majority of its nodes.', seeAlso('See nodes', 'nodes')))),
    dropping > 0 && notice('warn', 'Messages are being dropped as unroutable.', `${perSecond(dropping)} match no binding.`, droppingExchanges()),
    unattended > 0 && notice('warn', `${plural(unattended, 'queue')} ${unattended === 1 ? 'has' : 'have'} messages but no consumer.`, null,
      seeAlso('See which', 'queues', { unattended: 'true' })),
  ].filter(Boolean);
}
