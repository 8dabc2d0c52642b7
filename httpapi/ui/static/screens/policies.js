import { create, get, path, put, remove } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { whereIs } from '../lib/format.js';
import { Feed, slowly } from '../lib/live.js';
import { href } from '../lib/route.js';
import { may } from '../lib/session.js';
import { confirmThen, openForm } from '../parts/dialog.js';
import { choice, Pairs, row, textField } from '../parts/fields.js';
import { button, chips, code, heading, rowButton } from '../parts/layout.js';
import { pagedList } from '../parts/list.js';
import { byName, countColumn, vhostColumn } from '../parts/table.js';
import { inChosenVHost, vhostField, vhostPicker } from '../parts/vhost.js';

/** @param {Declared} thing */
export function policyLink({ vhost, policy }) {
  if (!policy) return 'none';
  return may('policymaker') ? h('a.name', { href: href(['policies'], { vhost, name: policy }) }, policy) : policy;
}

/** @param {Policy} [old] */
function openEdit(old) {
  const settings = new Pairs('Setting', old?.definition);
  /** @type {Feed<string[]>} */
  const keys = new Feed(() => get('api/warren/policy-keys'));
  keys.load();
  openForm({
    title: old ? 'Edit policy' : 'New policy',
    verb: old ? 'Save' : 'Create',
    fields: () => [
      old ? h('p.subject.name', old.name) : row(textField('Name', 'name', { required: true }), vhostField()),
      textField('Pattern', 'pattern', { required: true, value: old?.pattern, class: 'mono' }, 'A regular expression for names, such as ^orders\\.'),
      row(
        choice('Applies to', 'kind', ['queues', 'classic_queues', 'quorum_queues', 'streams', 'exchanges', 'all'], old?.['apply-to']),
        textField('Priority', 'priority', { type: 'number', value: old?.priority ?? 0 })),
      settings.view(keys.value),
    ],
    async action(values) {
      const { vhost, name } = old ?? values;
      await (old ? put : create)(path`api/policies/${vhost}/${name}`,
        { pattern: values.pattern, 'apply-to': values.kind, priority: Number(values.priority), definition: settings.value });
      return `Saved ${name}`;
    },
  });
}

/** @type {Column<Policy>[]} */
const columns = [
  { title: 'Name', sort: 'name', cell: (policy) => [h('div.name', policy.name), code(policy.pattern)] },
  vhostColumn,
  { title: 'Applies to', minor: true, cell: (policy) => h('span.soft', policy['apply-to']) },
  { title: 'Settings', cell: (policy) => chips(policy.definition) },
  countColumn('Priority', 'priority', true),
  { title: 'Actions', actions: true, cell: (policy) => [
    rowButton('Edit', policy.name, () => openEdit(policy)),
    rowButton('Delete', policy.name, () => confirmThen('Delete', 'policy', whereIs(policy), 'What it matches loses its settings at once.',
      () => remove(path`api/policies/${policy.vhost}/${policy.name}`))),
  ] },
];

/** @returns {Page} */
export function policiesPage() {
  const list = pagedList({
    noun: 'policies', url: () => inChosenVHost('api/policies'), columns, identity: byName, period: slowly,
    ifNone: 'There are no policies yet.', tools: () => vhostPicker(),
  });
  const about = 'Settings for running queues and exchanges. Of those that match a name, only the one of highest priority applies.';
  return { ...list, title: 'Policies', view: () => [heading('Policies', about, button('New policy', () => openEdit(), { class: 'primary' })), list.view()] };
}
