import { asRefusal, path, query, Refusal, request } from '../lib/api.js';
import { h, redraw } from '../lib/dom.js';
import { bytes, clock, count, exchangeLabel } from '../lib/format.js';
import { parseExactly } from '../lib/json.js';
import { param, setParams } from '../lib/route.js';
import { row, Submission, textField } from '../parts/fields.js';
import { badge, button, card, code, empty, exchangeLink, failure, heading, queueLink } from '../parts/layout.js';
import { messageDetails, preview } from '../parts/message.js';
import { suggestions } from '../parts/suggest.js';
import { oneVHost, vhostPicker } from '../parts/vhost.js';

const mostKept = 100;
const drawMillis = 250;

/** @typedef {Traced & {serial: number, vhost: string, open?: boolean}} Entry */

/** @param {Response} response @returns {AsyncGenerator<string[]>} */
async function* lines(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = '';
  for (let chunk; (chunk = (await reader?.read())?.value) !== undefined;) {
    const parts = (rest + chunk).split('\n');
    rest = parts.pop() ?? '';
    yield parts.filter(Boolean);
  }
}

/** @param {Entry} entry */
function details({ vhost, properties: { headers = {}, ...properties }, ...event }) {
  return messageDetails([
    ['Exchange', exchangeLink(vhost, event.exchange)],
    ['Routing key', code(event.routing_key)],
    ['Queues', event.queues.length > 0 ? event.queues.map((name, i) => [i > 0 && ', ', queueLink(vhost, name)]) : 'none'],
    ['User', event.user],
    ['Connection', event.connection],
    ['Size', bytes(event.payload_bytes) + (event.payload_bytes > 1024 ? ', of which the first KiB is shown' : '')],
  ], properties, headers, event.payload, event.payload_encoding === 'base64');
}

/** @param {Entry} entry */
function entryView(entry) {
  const { event, queues } = entry;
  const kind = event === 'deliver' ? badge(entry.redelivered ? 'redeliver' : event, 'info') : queues.length > 0 ? badge(event, 'good') : badge('unrouted', 'warn');
  return h('details.entry', { key: entry.serial, ontoggle: (e) => (entry.open = e.currentTarget.open) },
    h('summary',
      h('time.soft', { datetime: entry.at }, clock(new Date(entry.at))),
      kind,
      h('code.key', entry.routing_key),
      h('span.journey', `${exchangeLabel(entry.exchange)} → ${queues.slice(0, 5).join(', ') || 'no queue'}`),
      preview(entry.payload, entry.payload_encoding === 'base64')),
    entry.open && details(entry));
}

/** @returns {Page} */
export function tracePage() {
  /** Newest first. @type {Entry[]} */
  let entries = [];
  /** @type {Entry[]} */
  let shown = [];
  let seen = 0;
  let missed = 0;
  let running = false;
  let listening = false;
  let pointing = false;
  let timer = 0;
  let stream = new AbortController();
  /** @type {Error | undefined} */
  let error;

  /** @param {AbortSignal} signal */
  async function follow(signal) {
    const vhost = oneVHost();
    const response = await request(path`api/warren/trace/${vhost}` + query({ exchange: param('exchange'), queue: param('queue'), key: param('key') }), { signal });
    let missedBefore = 0;
    listening = true;
    redraw();
    for await (const batch of lines(response)) {
      for (const line of batch) {
        const event = /** @type {Traced} */ (/** @type {unknown} */ (parseExactly(line)));
        entries.unshift({ ...event, vhost, serial: ++seen });
        missed += event.missed - missedBefore;
        missedBefore = event.missed;
      }
      entries.splice(mostKept);
      timer ||= setTimeout(() => {
        timer = 0;
        redraw();
      }, drawMillis);
    }
    throw new Refusal('The broker ended the trace.');
  }

  /** Tracing costs the broker, so a hidden tab lets go of the stream. */
  function connect() {
    stream.abort();
    listening = false;
    if (!running || document.hidden) return;
    const { signal } = (stream = new AbortController());
    error = undefined;
    follow(signal).catch((cause) => {
      if (signal.aborted) return;
      error = asRefusal(cause);
      running = listening = false;
      redraw();
    });
  }

  /** @param {boolean} on */
  function run(on) {
    running = on;
    connect();
  }

  function clear() {
    entries = shown = [];
    seen = missed = 0;
    pointing = false;
  }

  const submission = new Submission(async (filters) => {
    setParams({ ...filters, vhost: oneVHost() });
    run(true);
  });
  const exchangeField = suggestions('exchanges', oneVHost);
  const queueField = suggestions('queues', oneVHost);
  document.addEventListener('visibilitychange', connect);

  return {
    title: 'Trace',
    feeds: [],
    close() {
      document.removeEventListener('visibilitychange', connect);
      run(false);
    },
    view() {
      // The list stands still under someone who is reading it.
      const reading = pointing || shown.some((entry) => entry.open) || document.querySelector('.entry :focus-visible') || getSelection()?.isCollapsed === false;
      if (!reading) shown = [...entries];
      const newer = seen - (shown[0]?.serial ?? 0);
      return [
        heading('Trace', 'Messages as they are published and delivered. Watching takes nothing from a queue.', vhostPicker(connect)),
        h('div.card', submission.form(
          row(
            exchangeField('Exchange', 'exchange', { value: param('exchange'), placeholder: 'any' }),
            queueField('Queue', 'queue', { value: param('queue'), placeholder: 'any' }),
            textField('Key contains', 'key', { value: param('key'), placeholder: 'any' }),
            h('div.actions', h('button.primary', running ? 'Apply' : 'Start'), button('Stop', () => run(false), { 'aria-disabled': String(!running) }))),
          failure(error))),
        card('Events',
          shown.length > 0
            ? h('div', { onpointerenter: () => (pointing = true), onpointerleave: () => (pointing = false) }, shown.map(entryView))
            : empty(listening ? 'Waiting for a message…' : 'Start the trace to see messages pass.'),
          seen > 0 && h('span.soft', `${count(seen)} seen`, missed > 0 && `, ${count(missed)} skipped`, newer > 0 && `, ${count(newer)} held back while you read`),
          listening && badge('live', 'good'),
          button('Clear', clear, { class: 'small' })),
      ];
    },
  };
}
