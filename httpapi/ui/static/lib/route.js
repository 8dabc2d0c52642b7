// The address is #/SECTION/NAME...?PARAMS. Queues, exchanges and connections are where
// RabbitMQ's UI has them, so its bookmarks work.
import { query } from './api.js';

/** @typedef {Record<string, string | number | undefined>} Params */

/** @param {string[]} segments @param {Params} [params] */
export const href = (segments, params = {}) => `#/${segments.map(encodeURIComponent).join('/')}${query(params)}`;

const split = () => location.hash.replace(/^#\/?/, '').split(/\?(.*)/s);

/** @returns {string[] | undefined} undefined if the address is malformed */
export function segments() {
  try {
    return split()[0].split('/').map(decodeURIComponent);
  } catch {
    return undefined;
  }
}

const params = () => new URLSearchParams(split()[1]);

/** @param {string} name */
export const param = (name) => params().get(name) ?? '';

/** Changes the address without leaving the screen. @param {Params} changes */
export function setParams(changes) {
  history.replaceState(null, '', `#/${split()[0]}${query({ ...Object.fromEntries(params()), ...changes })}`);
}

/** @param {string[]} segments @param {Params} [params] */
export function go(segments, params) {
  location.hash = href(segments, params);
}
