import { h } from '../lib/dom.js';
import { count, plural, rate } from '../lib/format.js';
import { Feed } from '../lib/live.js';
import { href } from '../lib/route.js';
import { card, heading, notice, tiles } from '../parts/layout.js';
import { getPage } from '../parts/list.js';
import { depths, droppingExchanges, overview, rates, warnings } from '../parts/pulse.js';
import { byName, table } from '../parts/table.js';
import { queueColumns } from './queues.js';

/** @param {Overview} now */
function health(now) {
  const found = warnings();
  const dropped = now.message_stats?.drop_unroutable ?? 0;
  return h('div.notices',
    found.length > 0 ? found : !overview.error && notice('good', 'Nothing needs attention.'),
    dropped > 0 && rate(now, 'drop_unroutable') === 0 &&
      notice('info', `${plural(dropped, 'unroutable message')} ${dropped === 1 ? 'was' : 'were'} dropped earlier.`, null, droppingExchanges()));
}

/** @returns {Page} */
export function overviewPage() {
  /** @type {Feed<Paged<Queue>>} */
  const deepest = new Feed(() => getPage('api/queues', 1, 6, { sort: 'messages', sort_reverse: 'true' }));
  const totals = /** @type {const} */ (['queues', 'exchanges', 'connections', 'channels', 'consumers']);
  return {
    title: 'Overview',
    feeds: [deepest],
    view() {
      const now = overview.value;
      return [
        heading('Overview', now && `${now.cluster_name} · warren ${now.warren_version}`),
        now && [
          health(now),
          tiles(totals.map((name) => [name[0].toUpperCase() + name.slice(1), count(now.object_totals[name]), href([name])])),
          h('div.halves', rates.view(), depths.view()),
          card('Deepest queues', table(queueColumns, deepest.value?.items, byName, 'There are no queues yet.'),
            h('a', { href: href(['queues'], { sort: 'messages', reverse: 'true' }) }, 'See all')),
        ],
      ];
    },
  };
}
