import { get, path, query } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count, exchangeLabel, plural } from '../lib/format.js';
import { Feed } from '../lib/live.js';
import { href, param, setParams } from '../lib/route.js';
import { checkbox } from '../parts/fields.js';
import { drawing } from '../parts/graph.js';
import { button, empty, exchangeLink, heading, queueLink } from '../parts/layout.js';
import { searchBox } from '../parts/list.js';
import { oneVHost, vhostPicker } from '../parts/vhost.js';

const usualLimit = 60;
const highestLimit = 300;

const key = () => h('ul.key', Object.entries({
  exchange: 'Exchange', queue: 'Queue', flowing: 'Binding in use', binding: 'Binding', dead: 'Dead letters', alternate: 'Alternate',
}).map(([kind, label]) => h('li', { class: kind }, label)));

/** @returns {Page} */
export function mapPage() {
  let lit = '';
  let fit = false;
  const feed = new Feed(async () => {
    const [vhost, focus] = [oneVHost(), param('focus')];
    /** @type {Topology} */
    const topology = await get(path`api/warren/map/${vhost}` + query({ focus, name: param('name'), limit: param('limit') }));
    return { topology, ...drawing(topology, focus, (id) => href(['map'], { vhost, focus: id })) };
  });
  const search = searchBox('Search the map', () => {
    setParams({ focus: undefined });
    feed.load();
  });

  /** @param {Topology} topology */
  function extent({ queues, exchanges, total_queues: allQueues, total_exchanges: allExchanges }) {
    const [vhost, focus] = [oneVHost(), param('focus')];
    if (focus) {
      return [
        h('span', 'Around ', (focus.startsWith('q:') ? queueLink : exchangeLink)(vhost, focus.slice(2))),
        h('a.button.small', { href: href(['map'], { vhost }) }, 'Show everything'),
      ];
    }
    const limit = Number(param('limit')) || usualLimit;
    const cut = (queues.length >= limit && allQueues > limit) || (exchanges.length >= limit && allExchanges > limit);
    if (!cut) return h('span', 'Choose an exchange or a queue to see only its neighbours.');
    return [
      h('span', `The busiest ${count(queues.length)} of ${plural(allQueues, 'queue')}, and ${count(exchanges.length)} of ${plural(allExchanges, 'exchange')}.`),
      limit < highestLimit && button('Show more', () => {
        setParams({ limit: highestLimit });
        feed.load();
      }, { class: 'small' }),
    ];
  }

  return {
    title: param('focus') ? `Map of ${exchangeLabel(param('focus').slice(2))}` : 'Map',
    feeds: [feed],
    view: () => [
      heading('Map', null),
      h('div.toolbar', search(), vhostPicker(() => feed.load()),
        checkbox('Fit to width', { onchange: (event) => (fit = event.currentTarget.checked) })),
      feed.value && h('div.card', feed.value.size > 0
        ? [h('div.pager.caption', extent(feed.value.topology), key()), h('div.scroll.canvas', { class: fit && 'fit' }, feed.value.view(lit, (id) => (lit = id)))]
        : empty(param('name') ? 'Nothing has that name.' : 'Exchanges, queues and their bindings will appear here.')),
    ],
  };
}
