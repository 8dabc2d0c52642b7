import { h } from '../lib/dom.js';
import { bytes, count, duration } from '../lib/format.js';
import { badge, card, code, empty, facts, heading } from '../parts/layout.js';
import { lagging, nodes, overview } from '../parts/pulse.js';
import { table } from '../parts/table.js';

/** @param {string} label @param {number} used @param {number} limit @param {(n: number) => string} format */
const gauge = (label, used, limit, format) => limit > 0 && [
  `${format(used)} of ${format(limit)}`,
  h('meter', { 'aria-label': label, value: used, max: limit, high: 0.8 * limit }),
];

/** @param {BrokerNode} node */
const nodeCard = (node) => card(node.name,
  node.running ? facts([
    ['Role', node.role === 'single' ? 'single node' : node.role],
    ['Lag', node.role !== 'single' && node.role !== 'leader' && `${count(node.lag)} ${node.lag === 1 ? 'batch' : 'batches'} behind the leader`],
    ['Address', node.address],
    ['Up for', node.uptime > 0 && duration(node.uptime)],
    ['Memory', gauge('Memory', node.mem_used, node.mem_limit, bytes)],
    ['Free disk', node.disk_free > 0 && `${bytes(node.disk_free)}; publishers wait below ${bytes(node.disk_free_limit)}`],
    ['Open files', gauge('Open files', node.fd_used, node.fd_total, count)],
  ]) : empty(`It does not answer at ${node.address}.`),
  node.mem_alarm && badge('short of memory', 'bad'),
  node.disk_free_alarm && badge('short of disk', 'bad'),
  lagging(node) && badge('lagging', 'warn'),
  node.running ? badge('running', 'good') : badge('down', 'bad'));

/** @returns {Page} */
export const nodesPage = () => ({
  title: 'Nodes',
  feeds: [nodes],
  view: () => [
    heading('Nodes', overview.value?.cluster_name),
    h('div.halves', nodes.value?.map(nodeCard), card('Listeners', table([
      { title: 'Protocol', cell: (listener) => listener.protocol },
      { title: 'Address', cell: (listener) => code(listener.ip_address) },
      { title: 'Port', numeric: true, cell: (listener) => listener.port },
    ], overview.value?.listeners, (listener) => [listener.protocol, listener.port], 'None.'))),
  ],
});
