// Draws exchanges, queues and what joins them.
import { h } from '../lib/dom.js';
import { compact, exchangeLabel, perSecond, plural } from '../lib/format.js';
import { box, layOut } from '../lib/layered.js';

/**
 * An id is "e:" or "q:" and a name, as in the API's focus parameter.
 * @typedef {{id: string, kind: string, name: string, figures: string, about: string, trouble: boolean}} GraphNode
 * @typedef {{from: string, to: string, kind: 'binding' | 'dead' | 'alternate', label: string, rate: number | null, order?: number}} GraphLink
 */

const margin = 24;

/** The straight end of a link, on which its label sits. */
const labelWidth = 84;

/** @param {string} text @param {number} most */
function shorten(text, most) {
  const chars = [...text];
  return chars.length <= most ? text : `${chars.slice(0, Math.ceil(most / 2) - 1).join('')}…${chars.slice(-Math.floor(most / 2)).join('')}`;
}

/** @param {string[]} ids @returns {Map<string, number>} */
const tally = (ids) => ids.reduce((counts, id) => counts.set(id, (counts.get(id) ?? 0) + 1), new Map());

/** @param {Topology} topology @param {string} focus */
function graphOf({ exchanges, queues, edges }, focus) {
  /** @type {GraphLink[]} */
  const links = edges.map(({ source, destination, destination_type: type, keys, bindings, rate }) => ({
    from: `e:${source}`, to: `${type[0]}:${destination}`, kind: 'binding', rate,
    label: source && shorten(keys[0] ?? '', bindings > 1 ? 10 : 13) + (bindings > 1 ? ` +${bindings - 1}` : ''),
  }));
  for (const { name, alternate } of exchanges) {
    if (typeof alternate === 'string') links.push({ from: `e:${name}`, to: `e:${alternate}`, kind: 'alternate', label: '', rate: null });
  }
  // A retry loop reads best when the link that points back is that of its waiting queue, which has no consumer.
  // Failing that, the work is taken to be where the most queues are bound.
  const fanOuts = tally(links.map(({ from }) => from));
  /** @type {Map<string, number>} */
  const weights = new Map();
  for (const { from, to } of links) weights.set(to, Math.max(weights.get(to) ?? 0, fanOuts.get(from) ?? 0));
  for (const { name, consumers, dead_letter_exchange: dead } of queues) {
    const from = `q:${name}`;
    const order = consumers > 0 ? 1 : 2 + 1 / (weights.get(from) ?? 1);
    if (typeof dead === 'string') links.push({ from, to: `e:${dead}`, kind: 'dead', label: '', rate: null, order });
  }
  const linked = new Set([focus, ...links.flatMap(({ from, to }) => [from, to])]);
  /** @type {GraphNode[]} */
  const nodes = [
    // Every vhost has the built-in exchanges, which are clutter until they are used.
    ...exchanges.filter((x) => linked.has(`e:${x.name}`) || x.rate_in > 0 || !/^(amq\.|$)/.test(x.name)).map((x) => ({
      id: `e:${x.name}`, kind: 'exchange', name: exchangeLabel(x.name), trouble: x.rate_dropped > 0,
      figures: x.rate_dropped > 0
        ? `${perSecond(x.rate_in)} · drops ${perSecond(x.rate_dropped)}`
        : x.type.replace(/^x-/, '') + (x.rate_in > 0 ? ` · ${perSecond(x.rate_in)}` : ''),
      about: `${x.type}, ${perSecond(x.rate_in)} in, ${perSecond(x.rate_dropped)} dropped`,
    })),
    ...queues.map((q) => {
      const trouble = q.messages > 0 && q.consumers === 0 && q.type !== 'stream';
      return {
        id: `q:${q.name}`, kind: 'queue', name: q.name, trouble,
        figures: `${compact(q.messages)} queued · ${trouble ? 'no consumer' : `${perSecond(q.rate_out)} out`}`,
        about: `${plural(q.messages, 'message')}, ${plural(q.consumers, 'consumer')}, ${perSecond(q.rate_in)} in, ${perSecond(q.rate_out)} out`,
      };
    }),
  ].sort((a, b) => a.id.localeCompare(b.id, 'en', { numeric: true }));
  const index = new Map(nodes.map(({ id }, i) => [id, i]));
  const drawable = links.flatMap((link) => {
    const [from, to] = [index.get(link.from), index.get(link.to)];
    return from === undefined || to === undefined ? [] : [{ ...link, ends: /** @type {[number, number]} */ ([from, to]) }];
  });
  return { nodes, links: drawable.sort((a, b) => (a.order ?? 0) - (b.order ?? 0) || a.ends[0] - b.ends[0] || a.ends[1] - b.ends[1]) };
}

/**
 * @param {{points: import('../lib/layered.js').Point[], backward: boolean}} route @param {boolean} labelled
 * @returns {[line: string, arrow: string]}
 */
function curve({ points, backward }, labelled) {
  const [first, ...rest] = points;
  // A link that points back runs below the one that it answers.
  const drop = backward ? 12 : 0;
  let [x, y] = [first.x + box.width, first.y + drop];
  const arrowBack = `M${x},${y}l7,-4v8z`;
  let line = `M${x},${y}${rest.length > 0 ? '' : 'c30,0 30,-24 0,-24'}`;
  for (const point of rest) {
    const last = point === rest.at(-1);
    const endY = point.y + (last ? drop : 0);
    const level = point.x - (last && labelled ? labelWidth : 6);
    const bend = (x + level) / 2;
    line += `C${bend},${y} ${bend},${endY} ${level},${endY}`;
    [x, y] = [last ? point.x : point.x + box.width, endY];
    line += `H${last && !backward ? x - 6 : x}`;
  }
  return [line, backward ? arrowBack : `M${x},${y}l-7,-4v8z`];
}

/** @param {GraphLink[]} links */
const arrivalsOf = (links) => tally(links.map(({ to }) => to));

/**
 * @param {Topology} topology @param {string} focus a node's id, or ""
 * @param {(id: string) => string} hrefOf
 * @returns {{size: number, view: (lit: string, light: (id: string) => void) => Child}} lit is the node whose links stand out
 */
export function drawing(topology, focus, hrefOf) {
  const { nodes, links } = graphOf(topology, focus);
  const layout = layOut(nodes.length, links.map(({ ends }) => ends));
  const [width, height] = [layout.width + 2 * margin, layout.height + 2 * margin];
  const allArrivals = arrivalsOf(links);
  const curves = layout.routes.map((route, i) => curve(route, !route.backward && allArrivals.get(links[i].to) === 1));

  /** @param {string} lit @param {(id: string) => void} light */
  function view(lit, light) {
    const touches = (/** @type {GraphLink} */ link) => link.from === lit || link.to === lit;
    const shown = links.filter(touches);
    const near = new Set(shown.flatMap(({ from, to }) => [from, to]));
    const faded = (/** @type {boolean} */ involved) => near.size > 0 && !involved;
    const labelled = near.size > 0 ? shown : links;
    const arrivals = arrivalsOf(labelled);

    const lines = links.map((link, i) => h('g.link',
      { key: JSON.stringify([link.kind, link.from, link.to]), class: [link.kind, link.rate && 'flowing', faded(touches(link)) && 'faded'].filter(Boolean).join(' ') },
      h('path', { d: curves[i][0], 'stroke-width': (1.25 + Math.min(2.75, 0.7 * Math.log10(1 + (link.rate ?? 0)))).toFixed(1) }),
      h('path.arrow', { d: curves[i][1] })));

    // A label goes at the end that it has to itself; where there is none, pointing at a node makes room.
    const labels = labelled.map((link) => {
      const atTarget = arrivals.get(link.to) === 1;
      if (link.kind !== 'binding' || (!atTarget && link.to !== lit)) return null;
      const { x, y } = layout.nodes[link.ends[atTarget ? 1 : 0]];
      const place = atTarget ? { x: x - 10, 'text-anchor': 'end' } : { x: x + box.width + 8 };
      return [h('text.label', { ...place, y: y - 7 }, link.label), link.rate ? h('text.label.rate', { ...place, y: y + 15 }, perSecond(link.rate)) : null];
    });

    // In reading order, which is also the order of the Tab key.
    const boxes = nodes.map((node, i) => ({ node, ...layout.nodes[i] })).sort((a, b) => a.x - b.x || a.y - b.y).map(({ node, x, y }) => h('a.node', {
      key: node.id, href: hrefOf(node.id), 'aria-label': `${node.kind} ${node.name}: ${node.about}`, transform: `translate(${x} ${y - box.height / 2})`,
      class: [node.kind, node.trouble && 'trouble', node.id === focus && 'chosen', faded(near.has(node.id)) && 'faded'].filter(Boolean).join(' '),
      onpointerenter: () => light(node.id), onpointerleave: () => light(''), onfocus: () => light(node.id), onblur: () => light(''),
    },
    h('title', `${node.name}\n${node.about}`),
    h('rect', { ...box, rx: node.kind === 'queue' ? 6 : box.height / 2 }),
    h('svg', { x: node.kind === 'queue' ? 12 : 18, width: box.width - 22, height: box.height },
      h('text.title', { y: 20 }, shorten(node.name, 21)), h('text.figures', { y: 36 }, node.figures))));

    return h('svg.graph', { width, height, viewBox: `${-margin} ${-margin} ${width} ${height}`, role: 'group', 'aria-label': 'Exchanges, bindings and queues' },
      h('g', lines), h('g', { 'aria-hidden': 'true' }, labels), h('g', boxes));
  }
  return { size: nodes.length, view };
}
