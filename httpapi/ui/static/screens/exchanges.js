import { get, path, put, remove } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count, exchangeLabel, perSecond, rate, whereIs } from '../lib/format.js';
import { Feed } from '../lib/live.js';
import { href } from '../lib/route.js';
import { bindingsCard } from '../parts/bindings.js';
import { rateChart } from '../parts/chart.js';
import { confirmThen, openForm } from '../parts/dialog.js';
import { checkbox, choice, Pairs, row, textField } from '../parts/fields.js';
import { badge, button, card, chips, empty, exchangeLink, facts, heading, notice, traits } from '../parts/layout.js';
import { pagedList } from '../parts/list.js';
import { openPublish } from '../parts/message.js';
import { byName, figure, rateColumn, vhostColumn, vhostNote } from '../parts/table.js';
import { inChosenVHost, vhostField, vhostPicker } from '../parts/vhost.js';
import { policyLink } from './policies.js';

/** @param {Exchange} exchange */
const dropped = (exchange) => exchange.message_stats?.drop_unroutable ?? 0;

/** @type {Column<Exchange>[]} */
const columns = [
  { title: 'Name', sort: 'name', cell: (x) => [exchangeLink(x.vhost, x.name), ' ', rate(x, 'drop_unroutable') > 0 && badge('dropping', 'warn'), vhostNote(x)] },
  vhostColumn,
  { title: 'Type', sort: 'type', minor: true, cell: (x) => h('span.soft', traits(x)) },
  rateColumn('In', 'publish_in'),
  rateColumn('Out', 'publish_out', true),
  { title: 'Dropped', sort: 'message_stats.drop_unroutable', numeric: true, cell: (x) => figure(dropped(x)) },
];

function openCreate() {
  const args = new Pairs('Argument');
  openForm({
    title: 'New exchange',
    verb: 'Create',
    fields: () => [
      textField('Name', 'name', { required: true }),
      row(vhostField(), choice('Type', 'type', ['direct', 'topic', 'fanout', 'headers', 'x-consistent-hash', 'x-delayed-message'])),
      row(checkbox('Durable', { name: 'durable', checked: true }), checkbox('Delete when unused', { name: 'auto' }), checkbox('Internal', { name: 'internal' })),
      args.view(['alternate-exchange', 'x-delayed-type', 'hash-header', 'hash-property']),
    ],
    async action({ vhost, name, type, durable, auto, internal }) {
      const { status } = await put(path`api/exchanges/${vhost}/${name}`, {
        type, durable: Boolean(durable), auto_delete: Boolean(auto), internal: Boolean(internal), arguments: args.value,
      });
      return status === 201 ? `Created ${name}` : `${name} was there already`;
    },
    next: ({ vhost, name }) => ['exchanges', vhost, name],
  });
}

/** @returns {Page} */
export function exchangesPage() {
  const list = pagedList({
    noun: 'exchanges', url: () => inChosenVHost('api/exchanges'), columns, identity: byName, ifNone: 'There are no exchanges.', tools: () => vhostPicker(),
  });
  return { ...list, title: 'Exchanges', view: () => [heading('Exchanges', null, button('New exchange', openCreate, { class: 'primary' })), list.view()] };
}

/** @param {string} vhost @param {string} name as in the API, where the default exchange is amq.default @returns {Page} */
export function exchangePage(vhost, name) {
  const url = path`api/exchanges/${vhost}/${name}`;
  const own = name === 'amq.default' ? '' : name;
  const rates = rateChart(['In', 'publish_in', 'teal'], ['Out', 'publish_out', 'blue'], ['Dropped', 'drop_unroutable', 'red']);
  const feed = new Feed(() => get(url), 1, (/** @type {Exchange} */ exchange) => rates.add(exchange));
  const bindings = own ? [
    bindingsCard('Routes to', `${url}/bindings/source`, vhost, name, 'Nothing is bound to this exchange.'),
    bindingsCard('Receives from', `${url}/bindings/destination`, vhost, { destination: name, destination_type: 'exchange' }, 'No other exchange routes here.'),
  ] : [];
  const tester = href(['tester'], { vhost, exchange: name });

  /** @param {Exchange} exchange */
  const actions = (exchange) => [
    !exchange.internal && button('Publish', () => openPublish(vhost, name), { class: 'primary' }),
    h('a.button', { href: tester }, 'Test a route'),
    !name.startsWith('amq.') && button('Delete', () => confirmThen('Delete', 'exchange', whereIs(exchange),
      'Its bindings go with it, and publishing to it will fail.', () => remove(url), ['exchanges']), { class: 'danger' }),
  ];

  return {
    title: exchangeLabel(own),
    feeds: [feed, ...bindings.flatMap(({ feeds }) => feeds)],
    view() {
      const exchange = feed.error?.status === 404 ? undefined : feed.value;
      const dropping = exchange ? rate(exchange, 'drop_unroutable') : 0;
      return [
        heading(exchangeLabel(own),
          [`Exchange in vhost ${vhost}`, exchange && [' · ', h('a', { href: href(['map'], { vhost, focus: `e:${own}` }) }, 'Show on the map')]],
          exchange && actions(exchange)),
        exchange && [
          dropping > 0 && notice('warn', 'Messages are being dropped as unroutable.', `${perSecond(dropping)} match no binding.`, h('a', { href: tester }, 'Find out why')),
          h('div.halves', rates.view(), card('Settings', facts([
            ['Type', traits(exchange)],
            ['Arguments', chips(exchange.arguments) || 'none'],
            ['Policy', policyLink(exchange)],
            ['Published', count(exchange.message_stats?.publish_in ?? 0)],
            ['Dropped', count(dropped(exchange))],
          ]))),
          own ? bindings.map((panel) => panel.view()) : card('Routes to', empty('The default exchange sends each message to the queue that its routing key names.')),
        ],
      ];
    },
  };
}
