// Lays a directed graph out in columns, from left to right. Each connected part gets a band of
// its own. The result depends only on the order of the input, so rates do not shuffle it.

export const box = { width: 180, height: 46 };
const columnGap = 128;
const rowGap = 12;
const bandGap = 28;
const laneHeight = 4;

/**
 * A node, or the place where a long link crosses a column.
 * @typedef {{column: number, y: number, height: number, before: Slot[], after: Slot[]}} Slot
 * @typedef {{x: number, y: number}} Point the middle of a slot's left side
 */

/** @param {number} column @param {number} height @returns {Slot} */
const slot = (column, height) => ({ column, y: 0, height, before: [], after: [] });

/**
 * Gives each node a column past all that lead to it.
 * @param {Slot[]} nodes @param {[Slot, Slot][]} links
 * @returns {Set<[Slot, Slot]>} the links that close a loop, and so point backwards
 */
function assignColumns(nodes, links) {
  const next = new Map(nodes.map((node) => [node, /** @type {Slot[]} */ ([])]));
  /** @type {Set<[Slot, Slot]>} */
  const backward = new Set();
  for (const link of links) {
    const reached = new Set([link[1]]);
    for (const node of reached) next.get(node)?.forEach((further) => reached.add(further));
    if (reached.has(link[0])) backward.add(link);
    else next.get(link[0])?.push(link[1]);
  }
  const push = (/** @type {Slot} */ node) => {
    for (const further of next.get(node) ?? []) {
      if (further.column > node.column) continue;
      further.column = node.column + 1;
      push(further);
    }
  };
  nodes.forEach(push);
  return backward;
}

/**
 * Puts each slot as near to the middle of its neighbours as the others allow.
 * @param {Slot[]} column @param {'before' | 'after'} side
 */
function align(column, side) {
  for (const s of column) if (s[side].length > 0) s.y = s[side].reduce((sum, { y }) => sum + y, 0) / s[side].length;
  column.sort((a, b) => a.y - b.y);
  // Slots that would overlap form a block, which is centred on where they want to be.
  /** @type {{slots: Slot[], top: number, height: number}[]} */
  const blocks = [];
  for (const s of column) {
    let block = { slots: [s], top: s.y - (s.height + rowGap) / 2, height: s.height + rowGap };
    for (let above; (above = blocks.at(-1)) && above.top + above.height > block.top; blocks.pop()) {
      const slots = [...above.slots, ...block.slots];
      const top = (above.top * above.slots.length + (block.top - above.height) * block.slots.length) / slots.length;
      block = { slots, top, height: above.height + block.height };
    }
    blocks.push(block);
  }
  for (let { slots, top } of blocks) {
    for (const s of slots) {
      s.y = top + (s.height + rowGap) / 2;
      top += s.height + rowGap;
    }
  }
}

/** @param {Slot[]} part @param {number} top @returns {number} its bottom */
function placeBand(part, top) {
  /** @type {Slot[][]} */
  const columns = [];
  for (const s of part) (columns[s.column] ??= []).push(s);
  for (let sweep = 0; sweep < 3; sweep++) {
    columns.forEach((column) => align(column, 'before'));
    if (sweep < 2) columns.toReversed().forEach((column) => column && align(column, 'after'));
  }
  const shift = top - part.reduce((least, s) => Math.min(least, s.y - s.height / 2), Infinity);
  for (const s of part) s.y += shift;
  return part.reduce((most, s) => Math.max(most, s.y + s.height / 2), top);
}

/**
 * @param {number} size the number of nodes
 * @param {[from: number, to: number][]} pairs of the links in a loop, the last is the one drawn backwards
 * @returns {{nodes: Point[], routes: {points: Point[], backward: boolean}[], width: number, height: number}} a route's points run from left to right
 */
export function layOut(size, pairs) {
  const nodes = Array.from({ length: size }, () => slot(0, box.height));
  const links = pairs.map(([from, to]) => /** @type {[Slot, Slot]} */ ([nodes[from], nodes[to]]));
  const backward = assignColumns(nodes, links);

  // Long links that end at one node share their lanes, which are by column.
  const lanes = new Map(nodes.map((node) => [node, /** @type {Slot[]} */ ([])]));
  const routes = links.map((link) => {
    const [left, right] = backward.has(link) ? [link[1], link[0]] : link;
    const shared = lanes.get(link[1]) ?? [];
    const slots = [left];
    for (let column = left.column + 1; column < right.column; column++) slots.push((shared[column] ??= slot(column, laneHeight)));
    if (right !== left) slots.push(right);
    slots.slice(1).forEach((s, i) => {
      s.before.push(slots[i]);
      slots[i].after.push(s);
    });
    return { slots, backward: backward.has(link) };
  });

  /** @type {Set<Slot>} */
  const placed = new Set();
  const loose = nodes.filter((node) => node.before.length + node.after.length === 0);
  const parts = [];
  for (const node of nodes) {
    if (placed.has(node) || loose.includes(node)) continue;
    const part = new Set([node]);
    for (const s of part) for (const neighbour of [...s.after, ...s.before]) part.add(neighbour);
    part.forEach((s) => placed.add(s));
    parts.push([...part]);
  }
  const top = parts.sort((a, b) => b.length - a.length).reduce((top, part) => placeBand(part, top) + bandGap, 0);
  const across = nodes.reduce((most, { column }) => Math.max(most, column + 1), Math.min(loose.length, 4));
  loose.forEach((node, i) => Object.assign(node, { column: i % across, y: top + Math.floor(i / across) * (box.height + rowGap) + box.height / 2 }));

  const point = (/** @type {Slot} */ { column, y }) => ({ x: column * (box.width + columnGap), y: Math.round(y) });
  return {
    nodes: nodes.map(point),
    routes: routes.map(({ slots, backward }) => ({ points: slots.map(point), backward })),
    width: across * (box.width + columnGap) - columnGap,
    height: Math.ceil([...placed, ...loose].reduce((most, s) => Math.max(most, s.y + s.height / 2), 0)),
  };
}
