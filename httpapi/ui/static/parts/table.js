import { h } from '../lib/dom.js';
import { count, perSecond, rate } from '../lib/format.js';
import { empty } from './layout.js';

/** @template T @param {Column<T>} column */
const classes = ({ numeric, minor, actions }) => [numeric && 'numeric', minor && 'minor', actions && 'buttons'].filter(Boolean).join(' ');

/**
 * @template T
 * @param {Column<T>[]} columns
 * @param {T[] | undefined} rows undefined until they have come
 * @param {(row: T) => unknown[]} identity what tells a row from the others
 * @param {Child} ifNone
 * @param {{by: string, reverse: boolean, set: (column: Column<T>) => void}} [order]
 */
export function table(columns, rows, identity, ifNone, order) {
  if (!rows?.length) return empty(rows ? ifNone : 'Loading…');
  const head = columns.map((column) => h('th',
    { scope: 'col', class: classes(column), 'aria-sort': order && order.by === column.sort && (order.reverse ? 'descending' : 'ascending') },
    order && column.sort
      ? h('button', { type: 'button', onclick: () => order.set(column) }, column.title)
      : h('span', { class: column.actions && 'unseen' }, column.title)));
  return h('div.scroll', h('table',
    h('thead', h('tr', head)),
    h('tbody', rows.map((row) => h('tr', { key: JSON.stringify(identity(row)) },
      columns.map((column) => h('td', { class: classes(column), 'data-title': column.title }, column.cell(row))))))));
}

/** @param {number} n @param {(n: number) => string} [format] */
export const figure = (n, format = count) => h('span', { class: !n && 'faint' }, format(n));

/**
 * @template {string} F
 * @param {string} title @param {F} field @param {boolean} [minor]
 * @returns {Column<Record<F, number>>}
 */
export const countColumn = (title, field, minor) => ({ title, sort: field, numeric: true, minor, cell: (row) => figure(row[field]) });

/** @param {string} title @param {Counter} counter @param {boolean} [minor] @returns {Column<Counted>} */
export const rateColumn = (title, counter, minor) =>
  ({ title, sort: `message_stats.${counter}_details.rate`, numeric: true, minor, cell: (row) => figure(rate(row, counter), perSecond) });

/** @type {Column<{vhost: string}>} */
export const vhostColumn = { title: 'Vhost', minor: true, cell: (row) => h('span.name.soft', row.vhost) };

/** Stands in for that column on a narrow screen. @param {{vhost: string}} row */
export const vhostNote = ({ vhost }) => vhost !== '/' && h('div.narrow.hint.name', vhost);

/** @param {Named} row */
export const byName = (row) => [row.vhost, row.name];

/**
 * Shows a long array a part at a time.
 * @returns {<T>(rows: T[] | undefined, show: (rows: T[] | undefined) => Child) => Child}
 */
export function inParts() {
  let most = 25;
  return (rows, show) => [
    show(rows?.slice(0, most)),
    rows && rows.length > most && h('footer.pager',
      h('span', `${count(most)} of ${count(rows.length)}`),
      h('button.small', { type: 'button', onclick: () => (most *= 4) }, 'Show more')),
  ];
}
