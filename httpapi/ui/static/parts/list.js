// A list that the broker searches, sorts and pages. Its state is in the address.
import { get, query, Refusal } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { Feed } from '../lib/live.js';
import { param, setParams } from '../lib/route.js';
import { input } from './fields.js';
import { icon } from './icons.js';
import { button } from './layout.js';
import { table } from './table.js';

const pageSize = 50;

/** @param {string} label @param {() => void} changed called once typing pauses */
export function searchBox(label, changed) {
  let timer = 0;
  /** @type {Props['oninput']} */
  const oninput = (event) => {
    setParams({ name: event.currentTarget.value, page: undefined });
    clearTimeout(timer);
    timer = setTimeout(changed, 150);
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
  /** @returns {Promise<Paged<T>>} */
  async function ask() {
    const page = param('page');
    const params = { page: page || 1, page_size: pageSize, name: param('name'), sort: param('sort'), sort_reverse: param('reverse'), [flag]: param(flag) };
    try {
      return await get(url() + query(params));
    } catch (error) {
      // The list may have shrunk to end before this page.
      if (!page || page !== param('page') || !(error instanceof Refusal) || error.status !== 400) throw error;
      setParams({ page: undefined });
      return ask();
    }
  }
  const feed = new Feed(ask, period);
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

  /** @param {Paged<T>} list */
  function pager({ page, page_count: last, filtered_count: total, items }) {
    const first = (page - 1) * pageSize;
    const turn = (/** @type {string} */ label, /** @type {number} */ to) => {
      const exists = to >= 1 && to <= last;
      // Really disabling it would drop the focus on the last page.
      return button(label, () => exists && change({ page: to }), { class: 'small', 'aria-disabled': String(!exists) });
    };
    return total > 0 && h('footer.pager',
      h('span', `${count(first + 1)}–${count(first + items.length)} of ${count(total)}`),
      last > 1 && h('div.actions', turn('Previous', page - 1), turn('Next', page + 1)));
  }

  return {
    feeds: [feed],
    view: () => [
      h('div.toolbar', search(), tools?.()),
      (feed.value || !feed.error) && h('div.card',
        table(columns, feed.value?.items, identity, param('name') || param(flag) ? `No ${noun} match.` : ifNone,
          { by: param('sort'), reverse: Boolean(param('reverse')), set: sortBy }),
        feed.value && pager(feed.value)),
    ],
  };
}
