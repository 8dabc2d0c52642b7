import { create, get, path, put, remove } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { Feed, slowly } from '../lib/live.js';
import { href } from '../lib/route.js';
import { confirmThen, openForm } from '../parts/dialog.js';
import { choice, row, textField } from '../parts/fields.js';
import { grants } from '../parts/grants.js';
import { button, card, facts, heading, link } from '../parts/layout.js';
import { pagedList } from '../parts/list.js';
import { figure } from '../parts/table.js';
import { vhosts } from '../parts/vhost.js';

const limitTitles = Object.entries({ 'max-connections': 'Most connections', 'max-queues': 'Most queues' });
const queueTypes = ['classic', 'quorum', 'stream'];

/** @param {VHost} vhost */
const queueType = (vhost) => queueTypes.find((type) => type === vhost.default_queue_type) ?? queueTypes[0];

/** @param {VHost} [old] */
function openEdit(old) {
  openForm({
    title: old ? 'Edit vhost' : 'New vhost',
    verb: old ? 'Save' : 'Create',
    fields: () => [
      old ? h('p.subject.name', old.name) : textField('Name', 'name', { required: true }),
      textField('Description', 'description', { value: old?.description }),
      choice('Default queue type', 'type', queueTypes, old && queueType(old)),
    ],
    async action({ name = old?.name ?? '', description, type }) {
      const url = path`api/vhosts/${name}`;
      // A PUT replaces the tags, which may have been changed since this form was opened.
      /** @type {VHost | undefined} */
      const now = old && await get(url);
      await (old ? put : create)(url, { description, default_queue_type: type, tags: now?.tags });
      await vhosts.load();
      return `Saved ${name}`;
    },
    next: old ? undefined : ({ name }) => ['vhosts', name],
  });
}

/** @param {string} vhost @param {VHostLimits['value']} old */
function openLimits(vhost, old) {
  openForm({
    title: 'Set limits',
    verb: 'Save',
    fields: () => row(limitTitles.map(([limit, title]) => textField(title, limit, { type: 'number', min: 0, placeholder: 'no limit', value: old[limit] }))),
    async action(values) {
      for (const [limit] of limitTitles) {
        const url = path`api/vhost-limits/${vhost}/${limit}`;
        if (values[limit]) await put(url, { value: Number(values[limit]) });
        else if (limit in old) await remove(url);
      }
      return 'Saved';
    },
  });
}

/** @returns {Page} */
export function vhostsPage() {
  /** @type {Column<VHost>[]} */
  const columns = [
    { title: 'Name', sort: 'name', cell: (vhost) => link(vhost.name, 'vhosts', vhost.name) },
    { title: 'Description', cell: (vhost) => h('span.name.soft', vhost.description) },
    { title: 'Default queue type', minor: true, cell: (vhost) => h('span.soft', queueType(vhost)) },
    { title: 'Messages', sort: 'messages', numeric: true, cell: (vhost) => figure(vhost.messages ?? 0) },
  ];
  const list = pagedList({ noun: 'vhosts', url: () => 'api/vhosts', columns, identity: (vhost) => [vhost.name], ifNone: 'There are no vhosts.', period: slowly });
  return { ...list, title: 'Vhosts', view: () => [heading('Vhosts', null, button('New vhost', () => openEdit(), { class: 'primary' })), list.view()] };
}

/** @param {string} name @returns {Page} */
export function vhostPage(name) {
  const url = path`api/vhosts/${name}`;
  /** @type {Feed<VHost>} */
  const feed = new Feed(() => get(url), slowly);
  /** @type {Feed<VHostLimits[]>} */
  const limits = new Feed(() => get(path`api/vhost-limits/${name}`), slowly);
  const rights = grants('vhost', name);
  const openDelete = () => confirmThen('Delete', 'vhost', name,
    'All its queues, messages, exchanges, policies and permissions go for good, and its connections are closed.',
    () => remove(url).then(() => vhosts.load()), ['vhosts']);
  return {
    title: name,
    feeds: [feed, limits, ...rights.feeds],
    view() {
      const vhost = feed.error?.status === 404 ? undefined : feed.value;
      const set = limits.value?.[0]?.value ?? {};
      return [
        heading(name, ['Vhost', vhost && [' · ', h('a', { href: href(['queues'], { vhost: name }) }, 'See its queues')]],
          vhost && [button('Edit', () => openEdit(vhost)), button('Delete', openDelete, { class: 'danger' })]),
        vhost && limits.value && [
          h('div.halves',
            card('Settings', facts([['Description', vhost.description || 'none'], ['Default queue type', queueType(vhost)], ['Tags', vhost.tags.join(', ')]])),
            card('Limits', facts(limitTitles.map(([limit, title]) => [title, set[limit] === undefined ? 'no limit' : count(set[limit])])),
              button('Set limits', () => openLimits(name, set), { class: 'small' }))),
          rights.view(),
        ],
      ];
    },
  };
}
