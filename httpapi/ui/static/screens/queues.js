import { path, put } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { refresh } from '../lib/live.js';
import { param, setParams } from '../lib/route.js';
import { openForm } from '../parts/dialog.js';
import { checkbox, choice, Pairs, row, textField } from '../parts/fields.js';
import { badge, button, heading, queueLink, traits } from '../parts/layout.js';
import { pagedList } from '../parts/list.js';
import { byName, countColumn, rateColumn, vhostColumn, vhostNote } from '../parts/table.js';
import { inChosenVHost, vhostField, vhostPicker } from '../parts/vhost.js';

const knownArguments = [
  'message-ttl', 'expires', 'max-length', 'max-length-bytes', 'overflow', 'max-priority', 'dead-letter-exchange',
  'dead-letter-routing-key', 'dead-letter-strategy', 'delivery-limit', 'retry-delay', 'retry-multiplier', 'retry-max-delay',
  'dedup-window', 'message-deduplication', 'single-active-consumer', 'consumer-timeout', 'max-age',
].map((name) => `x-${name}`);

/** A stream keeps its messages whether or not they are read. @param {Queue} queue */
export const unattended = (queue) => queue.messages_ready > 0 && queue.consumers === 0 && queue.type !== 'stream';

/** @type {Column<Queue>[]} */
export const queueColumns = [
  { title: 'Name', sort: 'name', cell: (q) => [queueLink(q.vhost, q.name), ' ', unattended(q) && badge('no consumer', 'warn'), vhostNote(q)] },
  vhostColumn,
  { title: 'Type', minor: true, cell: (q) => h('span.soft', traits(q)) },
  countColumn('Ready', 'messages_ready'),
  countColumn('Unacked', 'messages_unacknowledged', true),
  countColumn('Consumers', 'consumers', true),
  rateColumn('In', 'publish'),
  rateColumn('Out', 'deliver_get', true),
];

function openCreate() {
  const args = new Pairs('Argument');
  const usual = 'default';
  openForm({
    title: 'New queue',
    verb: 'Create',
    fields: () => [
      textField('Name', 'name', { required: true }),
      row(vhostField(), choice('Type', 'type', [usual, 'classic', 'quorum', 'stream'])),
      row(checkbox('Durable', { name: 'durable', checked: true }), checkbox('Delete when unused', { name: 'auto' })),
      args.view(knownArguments),
    ],
    async action({ vhost, name, type, durable, auto }) {
      const { status } = await put(path`api/queues/${vhost}/${name}`, {
        durable: Boolean(durable), auto_delete: Boolean(auto), arguments: { ...(type !== usual && { 'x-queue-type': type }), ...args.value },
      });
      return status === 201 ? `Created ${name}` : `${name} was there already`;
    },
    next: ({ vhost, name }) => ['queues', vhost, name],
  });
}

/** @returns {Page} */
export function queuesPage() {
  const list = pagedList({
    noun: 'queues',
    url: () => inChosenVHost('api/queues'),
    columns: queueColumns,
    identity: byName,
    ifNone: 'There are no queues yet. Clients declare them, or you can create one.',
    flag: 'unattended',
    tools: () => [
      vhostPicker(),
      checkbox('Waiting with no consumer', { checked: Boolean(param('unattended')), onchange: (event) => {
        setParams({ unattended: event.currentTarget.checked ? 'true' : undefined, page: undefined });
        refresh();
      } }),
    ],
  });
  return { ...list, title: 'Queues', view: () => [heading('Queues', null, button('New queue', openCreate, { class: 'primary' })), list.view()] };
}
