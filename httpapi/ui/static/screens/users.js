import { create, get, path, put, remove } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { Feed, slowly } from '../lib/live.js';
import { ticket } from '../lib/session.js';
import { confirmThen, openForm } from '../parts/dialog.js';
import { checkbox, textField } from '../parts/fields.js';
import { grants } from '../parts/grants.js';
import { badge, button, heading, link } from '../parts/layout.js';
import { pagedList } from '../parts/list.js';

/** @type {Record<string, string>} */
const roles = {
  management: 'signs in here, and sees its own vhosts',
  policymaker: 'also sets policies',
  monitoring: 'also sees all vhosts, clients and nodes',
  administrator: 'does everything',
};

/** @param {User} user */
const tagBadges = ({ tags }) => (tags.length > 0 ? h('span.chips', tags.map((tag) => badge(tag, tag === 'administrator' ? 'info' : undefined))) : h('span.faint', 'messaging only'));

/** @param {User} [old] */
function openEdit(old) {
  // Tags that mean nothing here are offered too, so that saving keeps them.
  const tags = [...new Set([...Object.keys(roles), ...(old?.tags ?? [])])];
  openForm({
    title: old ? 'Edit user' : 'New user',
    verb: old ? 'Save' : 'Create',
    fields: () => [
      old ? h('p.subject.name', old.name) : textField('Name', 'name', { required: true }),
      textField('Password', 'password', { type: 'password', autocomplete: 'new-password' },
        old ? 'Leave it empty to keep the present one.' : 'Without one, the user can log in only by certificate.'),
      h('fieldset', h('legend', 'Tags'), tags.map((tag, i) =>
        checkbox(Object.hasOwn(roles, tag) ? `${tag}: ${roles[tag]}` : tag, { name: `tag${i}`, checked: old?.tags.includes(tag) }))),
    ],
    async action(values) {
      const name = old?.name ?? values.name;
      const url = path`api/users/${name}`;
      // A PUT replaces the password, which may have been changed since this form was opened.
      /** @type {User | undefined} */
      const now = old && await get(url);
      const secret = values.password ? { password: values.password } : { password_hash: now?.password_hash ?? '', hashing_algorithm: now?.hashing_algorithm };
      await (old ? put : create)(url, { ...secret, tags: tags.filter((_, i) => values[`tag${i}`]) });
      return `Saved ${name}`;
    },
    next: old ? undefined : ({ name }) => ['users', name],
  });
}

/** @returns {Page} */
export function usersPage() {
  /** @type {Column<User>[]} */
  const columns = [
    { title: 'Name', sort: 'name', cell: (user) => link(user.name, 'users', user.name) },
    { title: 'Tags', cell: tagBadges },
    { title: 'Password', minor: true, cell: (user) => h('span.soft', user.password_hash ? 'set' : 'none') },
  ];
  const list = pagedList({ noun: 'users', url: () => 'api/users', columns, identity: (user) => [user.name], ifNone: 'There are no users.', period: slowly });
  return { ...list, title: 'Users', view: () => [heading('Users', null, button('New user', () => openEdit(), { class: 'primary' })), list.view()] };
}

/** @param {string} name @returns {Page} */
export function userPage(name) {
  const url = path`api/users/${name}`;
  /** @type {Feed<User>} */
  const feed = new Feed(() => get(url), slowly);
  const rights = grants('user', name);
  const openDelete = () => confirmThen('Delete', 'user', name,
    `${name === ticket?.name ? 'This is you, so you will be signed out. ' : ''}Its permissions go with it, and its connections are closed.`,
    () => remove(url), ['users']);
  return {
    title: name,
    feeds: [feed, ...rights.feeds],
    view() {
      const user = feed.error?.status === 404 ? undefined : feed.value;
      return [
        heading(name, ['User', user && [' · ', tagBadges(user)]],
          user && [button('Edit', () => openEdit(user)), button('Delete', openDelete, { class: 'danger' })]),
        user && rights.view(),
      ];
    },
  };
}
