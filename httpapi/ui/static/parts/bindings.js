import { path, post, remove } from '../lib/api.js';
import { exchangeLabel } from '../lib/format.js';
import { Feed, slowly } from '../lib/live.js';
import { openForm } from './dialog.js';
import { choice, Pairs, row, textField } from './fields.js';
import { button, card, chips, code, exchangeLink, facts, rowButton, targetLink } from './layout.js';
import { getPage, pager } from './list.js';
import { suggestions } from './suggest.js';
import { table } from './table.js';

/** @param {string} vhost @param {string} source @param {Target} to */
const between = (vhost, source, to) => path`api/bindings/${vhost}/e/${source}/${to.destination_type[0]}/${to.destination}`;

/** @param {string} vhost @param {string | Target} known the source exchange, or else the destination */
function openBind(vhost, known) {
  const args = new Pairs('Argument');
  const names = { queue: suggestions('queues', () => vhost), exchange: suggestions('exchanges', () => vhost) };
  let kind = /** @type {'queue' | 'exchange'} */ ('queue');
  openForm({
    title: 'Add a binding',
    verb: 'Bind',
    fields: () => [
      typeof known === 'string'
        ? row(
          choice('To', 'kind', ['queue', 'exchange'], 'queue', { onchange: (e) => (kind = e.currentTarget.value === 'queue' ? 'queue' : 'exchange') }),
          names[kind]('Name', 'other', { required: true }))
        : names.exchange('From exchange', 'other', { required: true }),
      textField('Binding key', 'key', {}, 'On a topic exchange, * stands for one word and # for any number.'),
      args.view(['x-match']),
    ],
    async action({ other, key }) {
      const url = typeof known === 'string' ? between(vhost, known, { destination: other, destination_type: kind }) : between(vhost, other, known);
      await post(url, { routing_key: key, arguments: args.value });
      return 'Bound';
    },
  });
}

/** @param {Binding} binding */
function openUnbind(binding) {
  openForm({
    title: 'Remove this binding?',
    verb: 'Unbind',
    danger: true,
    fields: () => facts([['From', binding.source], ['To', binding.destination], ['Key', code(binding.routing_key)], ['Arguments', chips(binding.arguments)]]),
    action: () => remove(between(binding.vhost, binding.source, binding) + path`/${binding.properties_key}`).then(() => 'Unbound'),
  });
}

/**
 * @param {string} title @param {string} url @param {string} vhost
 * @param {string | Target} known the source exchange, or else the destination
 * @param {string} ifNone
 * @returns {Panel}
 */
export function bindingsCard(title, url, vhost, known, ifNone) {
  let page = 1;
  /** @type {Feed<Paged<Binding>>} */
  const feed = new Feed(() => getPage(url, page, 20), slowly);
  const turnTo = (/** @type {number} */ next) => {
    page = next;
    feed.load();
  };
  const outward = typeof known === 'string';
  /** @type {Column<Binding>[]} */
  const columns = [
    { title: outward ? 'To' : 'From', cell: (b) => (outward ? targetLink(vhost, b) : exchangeLink(vhost, b.source)) },
    { title: 'Key', cell: (b) => [(b.routing_key || !chips(b.arguments)) && code(b.routing_key), ' ', chips(b.arguments)] },
    { title: 'Actions', actions: true, cell: (b) =>
      b.source && rowButton('Unbind', `${outward ? b.destination : exchangeLabel(b.source)} ${b.routing_key}`, () => openUnbind(b)) },
  ];
  return {
    feeds: [feed],
    view: () => card(title, [
      table(columns, feed.value?.items, (b) => [b.source, b.destination_type, b.destination, b.properties_key], ifNone),
      feed.value && feed.value.page_count > 1 && pager(feed.value, turnTo),
    ], button('Bind', () => openBind(vhost, known), { class: 'small' })),
  };
}
