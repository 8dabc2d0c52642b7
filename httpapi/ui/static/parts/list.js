// A list that the broker searches, sorts and pages. Its state is in the address.
import { get, query } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { Feed } from '../lib/live.js';
import { param, setParams } from '../lib/route.js';
import { input } from './fields.js';
import { icon } from './icons.js';
import { pageButton } from './layout.js';
import { table } from './table.js';

const pageSize = 50;

/**
 * @template T
 * @param {string} url @param {number} page @param {number} size @param {Record<string, string>} [params]
 * @returns {Promise<Paged<T>>} the first page, if the list has shrunk to end before that one
 */
export const getPage = (url, page, size, params) => get(url + query({ page, page_size: size, ...params }))
  .catch((error) => (page > 1 && error.status === 400 ? getPage(url, 1, size, params) : Promise.reject(error)));

/** @param {Paged<unknown>} list @param {(page: number) => void} turnTo */
export function pager({ page, page_size: size, page_count: last, filtered_count: total, items }, turnTo) {
  const first = (page - 1) * size;
  return total > 0 && h('footer.pager',
    h('span', `${count(first + 1)}–${count(first + items.length)} of ${count(total)}`),
    last > 1 && h('div.actions', pageButton('Previous', page > 1, () => turnTo(page - 1)), pageButton('Next', page < last, () => turnTo(page + 1))));
}

/** @param {string} label @param {() => void} changed called once typing pauses, unless the user has left the screen */
export function searchBox(label, changed) {
  let timer = 0;
  /** @type {Props['oninput']} */
  const oninput = (event) => {
    const box = event.currentTarget;
    setParams({ name: box.value, page: undefined });
    clearTimeout(timer);
    timer = setTimeout(() => box.isConnected && changed(), 150);
  };
  return () => h('div.search', icon('search'),
    input({ type: 'search', 'aria-label': label, placeholder: label, 'aria-keyshortcuts': '/', value: param('name'), oninput }), h('kbd', '/'));
}

/**
 * @template T
 * @param {object} spec
 * @param {string} spec.noun in the plural
 * @param {() => string} spec.url
 * @param {Column<T>[]} spec.columns
 * @param {(row: T) => unknown[]} spec.identity
 * @param {string} spec.ifNone
 * @param {() => Child} [spec.tools]
 * @param {string} [spec.flag] a parameter of the address that filters the list
 * @param {number} [spec.period]
 * @returns {Panel}
 */
export function pagedList({ noun, url, columns, identity, ifNone, tools, flag = '', period }) {
  /** @type {Feed<Paged<T>>} */
  const feed = new Feed(() => getPage(url(), Number(param('page')) || 1, pageSize,
    { search: param('name'), sort: param('sort'), sort_reverse: param('reverse'), [flag]: param(flag) }), period);
  const search = searchBox(`Search ${noun}`, () => feed.load());

  /** @param {import('../lib/route.js').Params} params */
  function change(params) {
    setParams(params);
    feed.load();
  }

  /** @param {Column<T>} column */
  function sortBy({ sort, numeric }) {
    const reverse = param('sort') === sort ? !param('reverse') : numeric;
    change({ sort, reverse: reverse ? 'true' : undefined, page: undefined });
  }

  return {
    feeds: [feed],
    view: () => [
      h('div.toolbar', search(), tools?.()),
      (feed.value || !feed.error) && h('div.card',
        table(columns, feed.value?.items, identity, param('name') || param(flag) ? `No ${noun} match.` : ifNone,
          { by: param('sort'), reverse: Boolean(param('reverse')), set: sortBy }),
        feed.value && pager(feed.value, (page) => change({ page }))),
    ],
  };
}
