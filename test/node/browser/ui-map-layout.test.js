import assert from 'node:assert/strict';
import { test } from 'node:test';
import { box, layOut } from '../../../httpapi/ui/static/lib/layered.js';

test('ui: the map keeps the nodes of any graph apart and in view', () => {
  for (let seed = 1; seed <= 300; seed++) {
    let state = seed;
    const below = (n) => (state = (state * 48271) % 2147483647) % n;
    const size = 1 + below(30);
    const pairs = Array.from({ length: below(2 * size) }, () => [below(size), below(size)]);
    const { nodes, routes, width, height } = layOut(size, pairs);
    for (const [i, { x, y }] of nodes.entries()) {
      assert.ok(x >= 0 && x + box.width <= width && y >= box.height / 2 && y + box.height / 2 <= height, `seed ${seed}: node ${i} is out of view`);
      assert.ok(nodes.slice(0, i).every((other) => other.x !== x || Math.abs(other.y - y) >= box.height), `seed ${seed}: node ${i} covers another`);
    }
    for (const [i, { points, backward }] of routes.entries()) {
      const ends = pairs[i].map((n) => nodes[n]);
      assert.deepEqual([points[0], points.at(-1)], backward ? ends.reverse() : ends, `seed ${seed}`);
      assert.ok(points.every((point, j) => j === 0 || point.x > points[j - 1].x), `seed ${seed}: link ${i} doubles back`);
    }
  }
});
