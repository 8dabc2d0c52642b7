// Connections, channels and consumers.
import { get, headerBytes, path, request } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { duration } from '../lib/format.js';
import { Feed, slowly } from '../lib/live.js';
import { param } from '../lib/route.js';
import { may, ticket } from '../lib/session.js';
import { openForm } from '../parts/dialog.js';
import { textField } from '../parts/fields.js';
import { badge, button, card, empty, facts, heading, link, notice, queueLink, tableFacts } from '../parts/layout.js';
import { pagedList } from '../parts/list.js';
import { byName, countColumn, figure, inParts, rateColumn, table, vhostColumn } from '../parts/table.js';
import { inChosenVHost, vhostPicker } from '../parts/vhost.js';

/** The broker's own address is the same in every name. @param {string} name */
const peer = (name) => name.split(' -> ')[0];

/** @param {string} name */
const connectionLink = (name) => link(peer(name), 'connections', name);

/** @param {Connection} connection */
function clientName({ client_properties: { connection_name: name, product } }) {
  return [name, product].find((value) => typeof value === 'string');
}

/** @param {Connection} connection */
const blocked = ({ state }) => state === 'blocked';

/** @param {string} kind */
const ofChosenVHost = (kind) => () => (param('vhost') ? path`api/vhosts/${param('vhost')}/${kind}` : `api/${kind}`);

/** @type {Column<{user: string}>} */
const userColumn = { title: 'User', sort: 'user', minor: true, cell: ({ user }) => h('span.name', user) };

/** @type {Column<{prefetch_count: number}>} */
const prefetchColumn = { title: 'Prefetch', numeric: true, minor: true, cell: (c) => (c.prefetch_count ? figure(c.prefetch_count) : h('span.faint', 'no limit')) };

/** @type {Column<Connection>[]} */
const connectionColumns = [
  { title: 'Client', sort: 'name', cell: (c) => [connectionLink(c.name), ' ', blocked(c) && badge('blocked', 'bad'), h('div.name.soft', clientName(c))] },
  userColumn,
  vhostColumn,
  { title: 'Protocol', sort: 'protocol', minor: true, cell: (c) => [c.protocol, ' ', c.ssl && badge('TLS')] },
  countColumn('Channels', 'channels', true),
  rateColumn('Published', 'publish'),
  rateColumn('Delivered', 'deliver_get'),
  { title: 'Age', numeric: true, minor: true, cell: (c) => duration(Date.now() - c.connected_at) },
];

/** @type {Column<Channel>[]} */
const channelColumns = [
  { title: 'Mode', minor: true, cell: (c) => [c.confirm && badge('confirms'), c.transactional && badge('transactions')] },
  countColumn('Consumers', 'consumer_count', true),
  prefetchColumn,
  countColumn('Unacked', 'messages_unacknowledged'),
  rateColumn('Published', 'publish'),
  rateColumn('Delivered', 'deliver_get', true),
];

/** @type {Column<Consumer>[]} */
export const consumerColumns = [
  { title: 'Tag', cell: (c) => [h('span.name', c.consumer_tag), ' ', !c.active && badge('standby', 'info'), c.exclusive && badge('exclusive')] },
  { title: 'Connection', cell: ({ channel_details: { connection_name: name } }) => (name ? connectionLink(name) : 'HTTP') },
  { title: 'Acks', minor: true, cell: (c) => h('span.soft', c.ack_required ? 'manual' : 'automatic') },
  prefetchColumn,
];

/** @param {Consumer} c */
export const consumerIdentity = (c) => [c.channel_details.connection_name, c.channel_details.number, c.consumer_tag];

/** @param {string} title @param {Panel} list @returns {Page} */
const titled = (title, list) => ({ ...list, title, view: () => [heading(title, null), list.view()] });

export const connectionsPage = () => titled('Connections', pagedList({
  noun: 'connections', url: ofChosenVHost('connections'), columns: connectionColumns, identity: byName,
  ifNone: 'No AMQP or STOMP client is connected.', tools: () => vhostPicker(),
}));

export const channelsPage = () => titled('Channels', pagedList({
  noun: 'channels', url: ofChosenVHost('channels'), identity: byName, ifNone: 'No channel is open.', tools: () => vhostPicker(),
  columns: [
    { title: 'Channel', sort: 'name', cell: (/** @type {Channel} */ c) => [connectionLink(c.connection_details.name), h('span.soft', ` (${c.number})`)] },
    userColumn, vhostColumn, ...channelColumns,
  ],
}));

export const consumersPage = () => titled('Consumers', pagedList({
  noun: 'consumers', url: () => inChosenVHost('api/consumers'), identity: consumerIdentity, ifNone: 'Nothing is consuming.', tools: () => vhostPicker(),
  columns: [
    { title: 'Queue', cell: (/** @type {Consumer} */ c) => queueLink(c.queue.vhost, c.queue.name) },
    { ...vhostColumn, cell: (c) => vhostColumn.cell(c.queue) },
    { ...consumerColumns[0], minor: true },
    ...consumerColumns.slice(1),
  ],
}));

/** @param {string} name */
function openClose(name) {
  openForm({
    title: 'Close this connection?',
    verb: 'Close connection',
    danger: true,
    fields: () => [
      h('p.subject.name', name),
      h('p', 'Its unacked messages are requeued, and its exclusive queues deleted. Most clients reconnect.'),
      textField('Reason', 'reason', { placeholder: 'sent to the client' }),
    ],
    async action({ reason }) {
      await request(path`api/connections/${name}`, { method: 'DELETE', headers: reason ? { 'X-Reason': headerBytes(reason) } : {} });
      return `Closed ${peer(name)}`;
    },
    next: () => ['connections'],
  });
}

/** @param {string} name @returns {Page} */
export function connectionPage(name) {
  /** @type {Feed<Connection>} */
  const feed = new Feed(() => get(path`api/connections/${name}`), slowly);
  /** @type {Feed<Channel[]>} */
  const channels = new Feed(() => get(path`api/connections/${name}/channels`));
  const parts = inParts();
  /** @type {Column<Channel>[]} */
  const columns = [{ title: 'Number', cell: (c) => c.number }, ...channelColumns];
  return {
    title: peer(name),
    feeds: [feed, channels],
    view() {
      const c = (feed.error ?? channels.error)?.status === 404 ? undefined : feed.value;
      const properties = tableFacts(c?.client_properties ?? {});
      return [
        heading(peer(name), ['Connection', c && clientName(c) && ` of ${clientName(c)}`],
          c && (may('administrator') || c.user === ticket?.name) && button('Close connection', () => openClose(name), { class: 'danger' })),
        c && [
          blocked(c) && notice('bad', 'This connection is blocked.', 'It can publish again once the broker has room.'),
          card('Channels', parts(channels.value, (rows) => table(columns, rows, byName, 'No channel is open.'))),
          h('div.halves',
            card('Details', facts([
              ['Addresses', name], ['User', c.user], ['Vhost', c.vhost], ['Protocol', c.protocol + (c.ssl ? ', over TLS' : '')],
              ['Login', c.auth_mechanism], ['Heartbeat', c.timeout ? `${c.timeout} s` : 'none'], ['Connected', `${duration(Date.now() - c.connected_at)} ago`],
            ])),
            card('Client properties', properties.length > 0 ? facts(properties) : empty('The client sent none.'))),
        ],
      ];
    },
  };
}
