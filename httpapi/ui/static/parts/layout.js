// The small pieces that screens are made of.
import { exchangeName } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { exchangeLabel } from '../lib/format.js';
import { valueText } from '../lib/json.js';
import { href } from '../lib/route.js';
import { icon } from './icons.js';

/** @typedef {'good' | 'warn' | 'bad' | 'info'} Tone */

/** @param {string} title @param {Child} about @param {Child[]} actions */
export const heading = (title, about, ...actions) =>
  h('header.heading', h('div', h('h1.name', { tabindex: -1 }, title), h('p.about', about)), h('div.actions', actions));

/** @param {string} title @param {Child} content @param {Child[]} actions */
export const card = (title, content, ...actions) =>
  h('section.card', { 'aria-label': title }, h('header', h('h2', title), h('div.actions', actions)), content);

/** @param {string} label @param {() => unknown} onclick @param {Props} [props] */
export const button = (label, onclick, props) => h('button', { type: 'button', onclick, ...props }, label);

/** A button in a table's row. @param {string} verb @param {string} what @param {() => unknown} onclick */
export const rowButton = (verb, what, onclick) => button(verb, onclick, { class: 'small', 'aria-label': `${verb} ${what}` });

/** It is never really disabled, which would drop the focus on the last page. @param {string} label @param {boolean} possible @param {() => unknown} turn */
export const pageButton = (label, possible, turn) => button(label, () => possible && turn(), { class: 'small', 'aria-disabled': String(!possible) });

/** @param {string} text @param {Tone} [tone] */
export const badge = (text, tone) => h('span.badge', { class: tone }, text);

/** @param {Tone} tone @param {Child} title @param {Child} [detail] @param {Child} [action] */
export const notice = (tone, title, detail, action) =>
  h('div.notice', { class: tone }, icon(tone === 'good' ? 'check' : 'alert'), h('p', h('strong', title), ' ', detail), action);

/** @param {Error | undefined} error */
export const failure = (error) => error && h('div', { role: 'alert' }, notice('bad', error.message));

/** @param {Child} text */
export const empty = (text) => h('p.empty', text);

/** @param {string} text */
export const code = (text) => (text ? h('code.name', text) : h('span.faint', '(empty)'));

/** @param {string} text @param {string[]} segments */
export const link = (text, ...segments) => h('a.name', { href: href(segments) }, text);

/** @param {string} vhost @param {string} name */
export const queueLink = (vhost, name) => link(name, 'queues', vhost, name);

/** @param {string} vhost @param {string} name */
export const exchangeLink = (vhost, name) => link(exchangeLabel(name), 'exchanges', vhost, exchangeName(name));

/** @param {string} vhost @param {Target} to */
export const targetLink = (vhost, to) =>
  to.destination_type === 'queue' ? queueLink(vhost, to.destination) : [exchangeLink(vhost, to.destination), ' ', badge('exchange')];

/** @param {[label: string, value: string, href?: string][]} figures */
export const tiles = (figures) =>
  h('div.tiles', figures.map(([label, value, href]) => h(href ? 'a.tile' : 'div.tile', { href }, h('span', label), ' ', h('strong', value))));

/** @param {[string, Child][]} entries those with no value are left out */
export const facts = (entries) =>
  h('dl.facts', entries.map(([name, value]) => (value || value === 0 ? h('div', h('dt.name', name), h('dd.name', value)) : null)));

/** @param {Table} table @returns {[string, Child][]} */
export const tableFacts = (table) => Object.entries(table).map(([name, value]) => {
  const text = valueText(value, 2);
  return [name, text.includes('\n') ? h('pre', text) : code(text)];
});

/** @param {Table | undefined} table */
export const chips = (table = {}) =>
  Object.keys(table).length > 0 && h('span.chips', Object.entries(table).map(([name, value]) => h('code.name', `${name}: ${valueText(value)}`)));

/** @param {Declared & {exclusive?: boolean, internal?: boolean}} thing */
export const traits = (thing) =>
  [thing.type, !thing.durable && 'transient', thing.auto_delete && 'auto-delete', thing.exclusive && 'exclusive', thing.internal && 'internal']
    .filter(Boolean).join(', ');
