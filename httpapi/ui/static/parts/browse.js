// A queue's messages. Looking changes nothing, and happens only on request.
import { path, query, request } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { parseExactly } from '../lib/json.js';
import { Feed } from '../lib/live.js';
import { badge, button, card, code, empty, exchangeLink, failure, pageButton } from './layout.js';
import { messageDetails, preview } from './message.js';

/** @param {string} vhost @param {string} queue @returns {() => Child} */
export function browser(vhost, queue) {
  /** The cursor of each page up to the one shown. */
  const cursors = [''];
  /** @type {WeakSet<Browsed>} */
  const opened = new WeakSet();
  let loads = 0;
  const page = new Feed(async () => {
    const response = await request(path`v1/queues/${queue}/messages` + query({ vhost, limit: 20, after: cursors.at(-1) }));
    const answer = /** @type {{messages: Browsed[], next?: string}} */ (parseExactly(await response.text()));
    return { ...answer, key: ++loads };
  });

  /** @param {Browsed} message */
  function entry(message) {
    const { id, state, exchange, key, headers, body, body_base64: base64, ...properties } = message;
    const text = body ?? base64 ?? '';
    const binary = base64 !== undefined;
    return h('details.entry', { ontoggle: () => opened.add(message) },
      h('summary', badge(state, state === 'ready' ? 'good' : 'info'), h('code.key', key), preview(text, binary)),
      opened.has(message) && messageDetails([['Exchange', exchangeLink(vhost, exchange)], ['Routing key', code(key)], ['ID', id && code(id)]],
        properties, headers, text, binary));
  }

  /** @param {string} label @param {boolean} possible @param {() => unknown} move */
  const turn = (label, possible, move) => pageButton(label, possible, () => {
    move();
    page.load();
  });

  return () => {
    const { messages, next = '', key } = page.value ?? {};
    return card('Messages', [
      failure(page.error),
      messages?.length
        ? h('div', { key }, messages.map(entry))
        : empty(messages ? 'There are no messages here.' : 'Browsing shows messages without taking or reordering them.'),
      (next || cursors.length > 1) && h('footer.pager', h('span', `Page ${cursors.length}`), h('div.actions',
        turn('Previous', cursors.length > 1, () => cursors.pop()),
        turn('Next', next !== '' && next !== cursors.at(-1), () => cursors.push(next)))),
    ], button(messages ? 'Reload' : 'Browse', () => page.load(), { class: 'small' }));
  };
}
