import { h } from '../lib/dom.js';

// Strokes on a grid of 20.
const shapes = {
  overview: 'M2 10h3.5l2.5-6 4 12 2.5-6H18',
  queues: 'M2.5 6h15v8h-15zM10.5 6v8M14 6v8',
  exchanges: 'M2 10h6l4-5.5h5M8 10l4 5.5h5M15 2.5l2 2-2 2M15 13.5l2 2-2 2',
  map: 'M2 8h4v4H2zM14 3h4v4h-4zM14 13h4v4h-4zM6 10c5 0 3-5 8-5M6 10c5 0 3 5 8 5',
  tester: 'M10 2v3M10 11v7M4 5h10l3 3-3 3H4z',
  trace: 'M2 10c4-7.5 12-7.5 16 0-4 7.5-12 7.5-16 0zM8 10a2 2 0 1 0 4 0 2 2 0 1 0-4 0',
  connections: 'M7 2v4M13 2v4M4.5 6h11v3a5.5 5.5 0 0 1-11 0zM10 14.5V18',
  channels: 'M3 6.5h14M14 3.5l3 3-3 3M17 13.5H3M6 10.5l-3 3 3 3',
  consumers: 'M10 3v9M6.5 8.5 10 12l3.5-3.5M3 12v5h14v-5',
  nodes: 'M3 3.5h14V9H3zM3 11h14v5.5H3zM6 6.25h.5M6 13.75h.5',
  users: 'M7 6.5a3 3 0 1 0 6 0 3 3 0 1 0-6 0M4 17c0-6 12-6 12 0',
  vhosts: 'M10 2.5l7 3.5v8l-7 3.5L3 14V6zM3 6l7 3.5L17 6M10 9.5v8',
  policies: 'M3 6h14M3 14h14M7 3.5v5M13 11.5v5',
  definitions: 'M4.5 2.5h7l4 4v11h-11zM7.5 10h5M7.5 13.5h5',
  search: 'M3 8.5a5.5 5.5 0 1 0 11 0 5.5 5.5 0 1 0-11 0M12.5 12.5 17 17',
  menu: 'M3 5h14M3 10h14M3 15h14',
  theme: 'M16.5 12A7 7 0 1 1 8 3.5a6.2 6.2 0 0 0 8.5 8.5z',
  leave: 'M8 3H4v14h4M8 10h9M14 7l3 3-3 3',
  alert: 'M10 3l8 14H2zM10 8.5v3.5M10 14.5v.1',
  check: 'M4 10.5l4 4 8-9',
  cross: 'M5 5l10 10M15 5 5 15',
};

/** @typedef {keyof typeof shapes} IconName */

/** @param {IconName} name */
export const icon = (name) => h('svg.icon', { viewBox: '0 0 20 20', 'aria-hidden': 'true' }, h('path', { d: shapes[name] }));

/** @param {IconName} name @param {string} label @param {() => unknown} onclick @param {Props} [props] */
export const iconButton = (name, label, onclick, props) =>
  h('button.plain', { type: 'button', 'aria-label': label, title: label, onclick, ...props }, icon(name));
