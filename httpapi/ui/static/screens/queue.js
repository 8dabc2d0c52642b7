import { get, path, post, query, remove } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { bytes, plural, whereIs } from '../lib/format.js';
import { Feed } from '../lib/live.js';
import { href } from '../lib/route.js';
import { bindingsCard } from '../parts/bindings.js';
import { browser } from '../parts/browse.js';
import { depthChart, rateChart } from '../parts/chart.js';
import { confirmThen, openForm } from '../parts/dialog.js';
import { textField } from '../parts/fields.js';
import { button, card, chips, exchangeLink, facts, heading, notice, traits } from '../parts/layout.js';
import { openPublish } from '../parts/message.js';
import { suggestions } from '../parts/suggest.js';
import { inParts, table } from '../parts/table.js';
import { consumerColumns, consumerIdentity } from './clients.js';
import { policyLink } from './policies.js';
import { unattended } from './queues.js';

/** @param {Named} queue */
function openRedrive({ vhost, name }) {
  const target = suggestions('queues', () => vhost);
  openForm({
    title: 'Redrive messages',
    verb: 'Redrive',
    fields: () => [
      h('p', 'Moves the ready dead letters in this queue back to the queues that they died in.'),
      target('To queue', 'to', { placeholder: 'where each died' }, 'If you name one, all ready messages go there, dead letters or not.'),
      textField('At most', 'limit', { type: 'number', min: 1, placeholder: 'all' }),
    ],
    async action({ to, limit }) {
      const response = await post(path`v1/queues/${name}/redrive` + query({ vhost }), { to: to || undefined, limit: Number(limit) || undefined });
      /** @type {{moved: number}} */
      const { moved } = await response.json();
      return `Moved ${plural(moved, 'message')}`;
    },
  });
}

/** @param {Queue} queue @param {string} url */
const actions = (queue, url) => [
  button('Publish', () => openPublish(queue.vhost, '', queue.name), { class: 'primary' }),
  queue.type !== 'stream' && [
    button('Redrive', () => openRedrive(queue)),
    button('Purge', () => confirmThen('Purge', 'queue', whereIs(queue),
      `${plural(queue.messages_ready + queue.messages_delayed, 'message')} and any that arrive meanwhile will be removed for good. Unacked ones stay.`,
      () => remove(`${url}/contents`)), { class: 'danger' }),
  ],
  button('Delete', () => confirmThen('Delete', 'queue', whereIs(queue),
    `It goes for good, with its bindings and ${plural(queue.messages, 'message')}. Its consumers are cancelled.`,
    () => remove(url), ['queues']), { class: 'danger' }),
];

/** @param {Queue} queue */
const settings = (queue) => card('Settings', facts([
  ['Type', traits(queue)],
  ['Size of bodies', bytes(queue.message_bytes)],
  ['Dead letters', typeof queue.dead_letter_exchange === 'string' ? ['go to ', exchangeLink(queue.vhost, queue.dead_letter_exchange)] : 'are dropped'],
  ['Arguments', chips(queue.arguments) || 'none'],
  ['Policy', policyLink(queue)],
  ['From the policy', chips(queue.effective_policy_definition)],
]));

/** @param {string} vhost @param {string} name @returns {Page} */
export function queuePage(vhost, name) {
  const url = path`api/queues/${vhost}/${name}`;
  const rates = rateChart(['In', 'publish', 'teal'], ['Delivered', 'deliver_get', 'blue'], ['Acked', 'ack', 'amber'], ['Redelivered', 'redeliver', 'red']);
  const depths = depthChart();
  const feed = new Feed(() => get(url), 1, (/** @type {Queue} */ queue) => {
    rates.add(queue);
    depths.add(queue);
  });
  const bindings = bindingsCard('Bindings', `${url}/bindings`, vhost, { destination: name, destination_type: 'queue' }, 'None.');
  const messages = browser(vhost, name);
  const consumers = inParts();
  return {
    title: name,
    feeds: [feed, ...bindings.feeds],
    view() {
      const queue = feed.error?.status === 404 ? undefined : feed.value;
      return [
        heading(name, [`Queue in vhost ${vhost}`, queue && [' · ', h('a', { href: href(['map'], { vhost, focus: `q:${name}` }) }, 'Show on the map')]],
          queue && actions(queue, url)),
        queue && [
          unattended(queue) && notice('warn', 'This queue has no consumer.', `${plural(queue.messages_ready, 'message')} will wait until one comes.`),
          h('div.halves', rates.view(), depths.view()),
          messages(),
          h('div.halves', bindings.view(), settings(queue)),
          card('Consumers', consumers(queue.consumer_details ?? [], (rows) => table(consumerColumns, rows, consumerIdentity, 'Nothing consumes from this queue.'))),
        ],
      ];
    },
  };
}
