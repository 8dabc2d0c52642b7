// The choice of vhost, which follows the user from screen to screen.
import { get, path } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { Feed, refresh } from '../lib/live.js';
import { param, setParams } from '../lib/route.js';
import { choice, options } from './fields.js';

/** @type {Feed<{name: string}[]>} */
export const vhosts = new Feed(() => get('api/vhosts?columns=name'), 15);

const vhostNames = () => vhosts.value?.map(({ name }) => name) ?? [];

/** The address may name a vhost that is newer than the list, and a menu must not fall back to another. @param {string} chosen */
const namesWith = (chosen) => [...new Set([...vhostNames(), chosen])].filter(Boolean);

/** For what cannot span vhosts. */
export const oneVHost = () => param('vhost') || (vhostNames()[0] ?? '/');

/** @param {string} list the URL of a list of all vhosts' things */
export const inChosenVHost = (list) => (param('vhost') ? list + path`/${param('vhost')}` : list);

/** @param {() => unknown} [changed] if given, one vhost must be chosen */
export function vhostPicker(changed) {
  const chosen = changed ? oneVHost() : param('vhost');
  /** @type {Props['onchange']} */
  const onchange = (event) => {
    setParams({ vhost: event.currentTarget.value, page: undefined, focus: undefined });
    (changed ?? refresh)();
  };
  return h('label.picker', h('span', 'Vhost'), h('select', { onchange },
    !changed && h('option', { value: '' }, 'All'),
    options(namesWith(chosen), chosen)));
}

export const vhostField = () => choice('In vhost', 'vhost', namesWith(oneVHost()), oneVHost());
