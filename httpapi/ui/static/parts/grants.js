// Permissions and topic permissions, seen from a user or from a vhost.
import { exchangeName, get, path, put, remove } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { Feed, slowly } from '../lib/live.js';
import { confirmThen, openForm } from './dialog.js';
import { choice, textField } from './fields.js';
import { button, card, code, facts, failure, link, rowButton } from './layout.js';
import { table } from './table.js';

/** @param {string} text */
const pattern = (text) => (text ? code(text) : h('span.faint', 'nothing'));

/** @param {'user' | 'vhost'} side @param {string} name @returns {Panel} */
export function grants(side, name) {
  const other = side === 'user' ? 'vhost' : 'user';
  const otherTitle = side === 'user' ? 'Vhost' : 'User';
  /** @type {Feed<Permission[]>} */
  const plain = new Feed(() => get(path`api/${side}s/${name}/permissions`), slowly);
  /** @type {Feed<TopicPermission[]>} */
  const topics = new Feed(() => get(path`api/${side}s/${name}/topic-permissions`), slowly);
  /** @type {Feed<{name: string}[]>} */
  const others = new Feed(() => get(`api/${other}s?columns=name`));

  /** @param {boolean} topic @param {Partial<Permission & TopicPermission>} [old] */
  function edit(topic, old) {
    if (!old) others.load();
    const right = (/** @type {string} */ label, /** @type {'configure' | 'write' | 'read'} */ field, /** @type {string} */ hint) =>
      textField(label, field, { value: old?.[field] ?? '.*', class: 'mono' }, hint);
    openForm({
      title: topic ? 'Set a topic permission' : 'Set permissions',
      verb: 'Save',
      fields: () => [
        old ? facts([[otherTitle, old[other]], ['Exchange', old.exchange]]) : [
          choice(otherTitle, other, others.value?.map((thing) => thing.name) ?? [], undefined, { required: true }),
          failure(others.error),
          topic && textField('Exchange', 'exchange', { value: 'amq.topic', required: true }),
        ],
        h('p.hint', `Regular expressions for ${topic ? 'routing keys, in which {username} is replaced' : 'names of queues and exchanges'}. An empty one allows nothing.`),
        !topic && right('Configure', 'configure', 'Declare and delete.'),
        right('Write', 'write', topic ? 'Publish.' : 'Publish, and bind to.'),
        right('Read', 'read', topic ? 'Bind.' : 'Consume, purge, and bind from.'),
      ],
      async action(values) {
        const { exchange = old?.exchange, configure, write, read } = values;
        const party = old?.[other] ?? values[other];
        const [user, vhost] = side === 'user' ? [name, party] : [party, name];
        await put(path`api/${topic ? 'topic-permissions' : 'permissions'}/${vhost}/${user}`, { exchange, configure, write, read });
        return 'Saved';
      },
    });
  }

  /** @param {Permission | TopicPermission} grant */
  function actions(grant) {
    const { user, vhost } = grant;
    const topic = 'exchange' in grant;
    const what = `${user} in ${vhost}${topic ? ` on ${exchangeName(grant.exchange)}` : ''}`;
    return [
      rowButton('Edit', what, () => edit(topic, grant)),
      rowButton('Remove', what, () => (topic
        ? confirmThen('Remove', 'topic permission', what, 'The user may then use any routing key on that exchange.',
          () => remove(path`api/topic-permissions/${vhost}/${user}/${exchangeName(grant.exchange)}`))
        : confirmThen('Remove', 'permission', what, 'The user loses all access to that vhost, on open connections too.',
          () => remove(path`api/permissions/${vhost}/${user}`)))),
    ];
  }

  /** @template {Permission | TopicPermission} G @param {Column<G>} second @returns {Column<G>[]} */
  const columns = (second) => [
    { title: otherTitle, cell: (grant) => link(grant[other], `${other}s`, grant[other]) },
    second,
    { title: 'Write', cell: (grant) => pattern(grant.write) },
    { title: 'Read', cell: (grant) => pattern(grant.read) },
    { title: 'Actions', actions: true, cell: actions },
  ];

  return {
    feeds: [plain, topics],
    view: () => [
      card('Permissions',
        table(columns({ title: 'Configure', cell: (/** @type {Permission} */ grant) => pattern(grant.configure) }), plain.value, (grant) => [grant[other]],
          side === 'user' ? 'This user cannot enter any vhost.' : 'No user can enter this vhost.'),
        button('Set permissions', () => edit(false), { class: 'small' })),
      card('Topic permissions',
        table(columns({ title: 'Exchange', cell: (/** @type {TopicPermission} */ grant) => code(grant.exchange) }), topics.value,
          (grant) => [grant[other], grant.exchange], 'None, so any routing key may be used.'),
        button('Set a topic permission', () => edit(true), { class: 'small' })),
    ],
  };
}
