import { exchangeName, path, post } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count, plural } from '../lib/format.js';
import { param, setParams } from '../lib/route.js';
import { Pairs, row, Submission, textField } from '../parts/fields.js';
import { icon } from '../parts/icons.js';
import { badge, chips, code, empty, exchangeLink, failure, heading, notice, queueLink, targetLink } from '../parts/layout.js';
import { suggestions } from '../parts/suggest.js';
import { oneVHost, vhostPicker } from '../parts/vhost.js';

/** A fanout may reach any number of queues. */
const mostShown = 100;

/** @param {string} vhost @param {Verdict} verdict @param {boolean} matched */
const verdictRow = (vhost, verdict, matched) => h('li', { class: matched ? 'matched' : 'missed' },
  icon(matched ? 'check' : 'cross'),
  h('span.unseen', matched ? 'Matches: ' : 'Does not match: '),
  h('div', targetLink(vhost, verdict), ' ', verdict.routing_key && code(verdict.routing_key), ' ', chips(verdict.arguments)),
  h('p.name.soft', verdict.why));

/** @param {string} vhost @param {Hop} hop @param {number} step */
function hopCard(vhost, hop, step) {
  const matched = hop.matched.slice(0, mostShown);
  const unlisted = hop.bindings - matched.length - hop.missed.length;
  return h('section.card',
    h('header', h('h2', `${step}. `, exchangeLink(vhost, hop.exchange), ' ', badge(hop.type)), h('span.soft', plural(hop.bindings, 'binding'))),
    h('ul.verdicts', matched.map((v) => verdictRow(vhost, v, true)), hop.missed.map((v) => verdictRow(vhost, v, false))),
    (hop.note || unlisted > 0) && h('footer.pager', h('span.name', hop.note), unlisted > 0 && h('span', `${count(unlisted)} more not listed`)));
}

/** @param {string} vhost @param {Explanation} result */
const outcome = (vhost, { queues, refusal, hops }) => [
  refusal && notice('bad', 'Your publish would be refused.', refusal),
  queues.length > 0
    ? notice('good', `It would reach ${plural(queues.length, 'queue')}:`,
      [queues.slice(0, mostShown).map((name, i) => [i > 0 && ', ', queueLink(vhost, name)]), queues.length > mostShown && ', …'])
    : notice('warn', 'It would reach no queue.', 'It would be dropped, or returned if it were mandatory.'),
  hops.map((hop, i) => hopCard(vhost, hop, i + 1)),
];

/** @returns {Page} */
export function testerPage() {
  /** @type {Child} */
  let result;
  const headers = new Pairs('Header');
  const exchangeField = suggestions('exchanges', oneVHost);
  const submission = new Submission(async ({ exchange, key }) => {
    const vhost = oneVHost();
    result = undefined;
    setParams({ vhost, exchange, key });
    const response = await post(path`api/warren/route/${vhost}/${exchangeName(exchange)}`, { routing_key: key, headers: headers.value });
    const explanation = await response.json();
    if (vhost === oneVHost()) result = outcome(vhost, explanation);
  });
  if (param('key')) submission.run({ exchange: param('exchange'), key: param('key') });
  return {
    title: 'Routing tester',
    feeds: [],
    view: () => [
      heading('Routing tester', 'Shows where a message would go, and why. Nothing is published.', vhostPicker(() => (result = undefined))),
      h('div.card', submission.form(
        row(exchangeField('Exchange', 'exchange', { value: param('exchange'), placeholder: 'amq.default' }), textField('Routing key', 'key', { value: param('key') })),
        headers.view(['CC', 'BCC']),
        failure(submission.error),
        h('div.actions', h('button.primary', 'Test')))),
      h('div.stack', { 'aria-live': 'polite' }, result ?? empty('Each binding on the way is listed here, with the reason that it matches or does not.')),
    ],
  };
}
