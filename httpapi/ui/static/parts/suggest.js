import { exchangeName, path } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { Feed } from '../lib/live.js';
import { options, textField } from './fields.js';
import { getPage } from './list.js';

/**
 * @param {'queues' | 'exchanges'} kind @param {string} vhost "" for all @param {string} text @param {number} most
 * @returns {Promise<Named[]>}
 */
export async function findNames(kind, vhost, text, most) {
  const list = vhost ? path`api/${kind}/${vhost}` : `api/${kind}`;
  /** @type {Paged<Named>} */
  const { items } = await getPage(list, 1, most, { name: text, columns: 'name,vhost' });
  return items;
}

/**
 * Makes a text field that suggests the names that hold what has been typed.
 * @param {'queues' | 'exchanges'} kind @param {() => string} vhost
 * @returns {(label: string, name: string, props?: Props, hint?: string) => Child}
 */
export function suggestions(kind, vhost) {
  let text = '';
  const found = new Feed(() => findNames(kind, vhost(), text, 30));
  /** @type {Props['oninput']} */
  const look = (event) => {
    text = event.currentTarget.value;
    found.load();
  };
  return (label, name, props, hint) => [
    textField(label, name, { list: `names-${name}`, oninput: look, onfocus: look, ...props }, hint),
    h('datalist', { id: `names-${name}` }, options(found.value?.map((thing) => exchangeName(thing.name)) ?? [])),
  ];
}
