// How a message is shown, and how one is published.
import { exchangeName, path, post, Refusal } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { parseExactly } from '../lib/json.js';
import { openForm } from './dialog.js';
import { checkbox, Pairs, row, textArea, textField } from './fields.js';
import { facts, tableFacts } from './layout.js';

/** A browser lays out longer text too slowly. */
const mostShown = 50_000;

/** @param {string} body @param {boolean} binary */
export const preview = (body, binary) => h('span.preview', { class: (binary || !body) && 'faint' }, binary ? 'binary' : body.slice(0, 200) || 'empty');

/** A JSON object or list, laid out; undefined for other text, and if it would be too long or too deep. @param {string} body */
function asJSON(body) {
  if (body.length > mostShown || !/^\s*[[{]/.test(body)) return undefined;
  try {
    const text = JSON.stringify(parseExactly(body), null, 2);
    return text.length <= 4 * mostShown ? text : undefined;
  } catch {
    return undefined;
  }
}

/**
 * @param {[string, Child][]} about @param {Table} properties @param {Table} headers
 * @param {string} body @param {boolean} binary whether body is Base64
 */
export function messageDetails(about, properties, headers, body, binary) {
  const json = !binary && asJSON(body);
  return h('div.message',
    h('div',
      facts([...about, ...tableFacts(properties)]),
      Object.keys(headers).length > 0 && [h('h3', 'Headers'), facts(tableFacts(headers))]),
    h('div',
      h('h3', binary ? 'Body, in Base64' : 'Body'),
      h('pre', { tabindex: 0 }, body.slice(0, mostShown)),
      body.length > mostShown && h('p.hint', `The first ${count(mostShown)} of ${count(body.length)} characters.`),
      json && [h('h3', 'As JSON'), h('pre', { tabindex: 0 }, json)]));
}

/** @param {string} vhost @param {string} exchange @param {string} [queue] the routing key, for the default exchange */
export function openPublish(vhost, exchange, queue) {
  const headers = new Pairs('Header');
  const textProperties = ['content_type', 'message_id', 'correlation_id', 'reply_to', 'type', 'expiration'];
  openForm({
    title: 'Publish a message',
    verb: 'Publish',
    fields: () => [
      queue === undefined && textField('Routing key', 'key'),
      textArea('Body', 'body'),
      row(checkbox('Persistent', { name: 'persistent', checked: true }), checkbox('Decode from Base64', { name: 'base64' })),
      headers.view(['x-deliver-after', 'x-deliver-at', 'x-group-id', 'x-deduplication-header', 'x-delay', 'CC', 'BCC']),
      h('details', h('summary', 'Properties'), row(
        textProperties.map((name) => textField(name, name)),
        textField('priority', 'priority', { type: 'number', min: 0, max: 255 }))),
    ],
    async action(values) {
      const response = await post(path`api/exchanges/${vhost}/${exchangeName(exchange)}/publish`, {
        routing_key: queue ?? values.key,
        payload: values.body,
        payload_encoding: values.base64 ? 'base64' : 'string',
        properties: {
          ...Object.fromEntries(textProperties.map((name) => [name, values[name] || undefined])),
          priority: values.priority ? Number(values.priority) : undefined,
          delivery_mode: values.persistent ? 2 : 1,
          headers: headers.value,
        },
      });
      /** @type {{routed: boolean}} */
      const { routed } = await response.json();
      if (!routed) throw new Refusal('No queue took the message, so it was dropped.');
      return 'Published';
    },
  });
}
