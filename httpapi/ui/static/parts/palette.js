// Finds a screen, queue or exchange from anywhere.
import { exchangeName } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { exchangeLabel } from '../lib/format.js';
import { Feed } from '../lib/live.js';
import { href } from '../lib/route.js';
import { openModal } from './dialog.js';
import { input } from './fields.js';
import { icon } from './icons.js';
import { empty, failure } from './layout.js';
import { findNames } from './suggest.js';

/** @param {{path: string, title: string, icon: import('./icons.js').IconName}[]} sections */
export function openPalette(sections) {
  let text = '';
  let searching = Promise.resolve();
  const found = new Feed(async () => (text ? Promise.all([findNames('queues', '', text, 8), findNames('exchanges', '', text, 5)]) : []));

  /** @param {import('./icons.js').IconName} kind @param {string} label @param {string[]} segments @param {string} [vhost] */
  const result = (kind, label, segments, vhost) =>
    h('a', { key: href(segments), href: href(segments), onclick: () => dialog.close() }, icon(kind), h('span.name', label), h('span.name.faint', vhost));

  /** @param {KeyboardEvent} event */
  async function onkeydown(event) {
    if (event.key === 'Enter' && event.target instanceof HTMLInputElement) {
      event.preventDefault();
      await searching;
      if (dialog.open) dialog.querySelector('a')?.click();
    } else if (event.key === 'ArrowDown' || event.key === 'ArrowUp') {
      event.preventDefault();
      const stops = /** @type {HTMLElement[]} */ ([...dialog.querySelectorAll('input, a')]);
      const at = stops.findIndex((stop) => stop === document.activeElement);
      stops.at((at + (event.key === 'ArrowDown' ? 1 : -1)) % stops.length)?.focus();
    }
  }

  const dialog = openModal('Go to', () => {
    const [queues = [], exchanges = []] = found.value ?? [];
    const results = [
      ...sections.filter(({ title }) => title.toLowerCase().includes(text.toLowerCase())).map((s) => result(s.icon, s.title, [s.path])),
      ...queues.map(({ vhost, name }) => result('queues', name, ['queues', vhost, name], vhost)),
      ...exchanges.map(({ vhost, name }) => result('exchanges', exchangeLabel(name), ['exchanges', vhost, exchangeName(name)], vhost)),
    ];
    const label = 'Queue, exchange or screen';
    return h('div.palette', { onkeydown },
      h('div.search', icon('search'), input({ 'aria-label': label, placeholder: label, oninput: (event) => {
        text = event.currentTarget.value;
        searching = found.load();
      } })),
      failure(found.error),
      results.length > 0 ? h('div.results', results) : empty('Nothing has that name.'));
  });
  dialog.setAttribute('closedby', 'any');
}
