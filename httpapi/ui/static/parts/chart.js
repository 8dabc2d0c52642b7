// A line chart of the figures that this page has seen: the broker keeps no history.
import { h } from '../lib/dom.js';
import { clock, compact, count, duration, perSecond, rate } from '../lib/format.js';
import { tickMillis } from '../lib/live.js';
import { card } from './layout.js';

/** The time axis widens through these as samples gather. */
const spans = [60_000, 120_000, 300_000, 600_000];

/** The least round number that is at least n, and has a round half. @param {number} n */
function ceiling(n) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(n, 1)));
  return unit * ([2, 4, 6, 8].find((step) => step * unit >= n) ?? 10);
}

/** @template T */
export class Chart {
  /** @type {{at: number, values: number[]}[]} */
  #samples = [];
  /** The pointer's distance from the right edge, from 0 to 1. @type {number | undefined} */
  #pointer;

  /**
   * @param {string} title @param {(n: number) => string} format
   * @param {{name: string, colour: string, read: (source: T) => number}[]} series
   */
  constructor(title, format, series) {
    this.title = title;
    this.format = format;
    this.series = series;
  }

  /** @param {T} source */
  add(source) {
    const at = Date.now();
    this.#samples = this.#samples.filter((sample) => at - sample.at <= spans[spans.length - 1]);
    this.#samples.push({ at, values: this.series.map(({ read }) => read(source)) });
  }

  clear() {
    this.#samples = [];
  }

  view() {
    const samples = this.#samples;
    const last = samples.at(-1);
    if (!last) return null;
    const span = spans.find((span) => span >= last.at - samples[0].at) ?? spans[0];
    const top = ceiling(Math.max(...samples.flatMap(({ values }) => values)));
    const x = (/** @type {number} */ at) => (100 - (100 * (last.at - at)) / span).toFixed(2);
    const y = (/** @type {number} */ value) => (100 - (100 * value) / top).toFixed(2);
    const pointed = last.at - (this.#pointer ?? 0) * span;
    const shown = samples.find(({ at }) => at >= pointed - tickMillis / 2) ?? last;

    // A pause in the samples, as in a hidden tab, is a gap in the line.
    const starts = samples.flatMap(({ at }, i) => (i === 0 || at - samples[i - 1].at > 5 * tickMillis ? [i] : []));
    const runs = starts.map((start, i) => samples.slice(start, starts[i + 1]));
    const lines = this.series.map(({ colour }, s) => {
      const points = runs.map((run) => run.map(({ at, values }) => `${x(at)},${y(values[s])}`).join(' '));
      return (s === 0 || samples.some(({ values }) => values[s] > 0)) && h('g', { class: colour },
        s === 0 && h('path.area', { d: runs.map((run, i) => `M${x(run[0].at)},100 ${points[i]}V100z`).join('') }),
        h('path.line', { d: points.map((run) => `M${run}`).join('') }),
        h('path.line.dot', { d: `M${x(shown.at)},${y(shown.values[s])}h.001` }));
    });

    return card(this.title, h('div.chart',
      h('dl.legend', this.series.map(({ name, colour }, s) => h('div', h('dt', { class: colour }, name), h('dd', this.format(shown.values[s]))))),
      h('div.scale', { 'aria-hidden': 'true' }, [top, top / 2, 0].map((n) => h('span', compact(n)))),
      h('svg', {
        viewBox: '0 0 100 100', preserveAspectRatio: 'none', role: 'img', 'aria-label': `${this.title} over the last ${duration(span)}`,
        onpointermove: ({ currentTarget, clientX }) => {
          const { right, width } = currentTarget.getBoundingClientRect();
          this.#pointer = (right - clientX) / width;
        },
        onpointerleave: () => (this.#pointer = undefined),
      }, h('path.rule', { d: `M0 0H100M0 50H100M0 100H100${shown === last ? '' : `M${x(shown.at)} 0V100`}` }), lines.reverse()),
      h('div.times', { 'aria-hidden': 'true' },
        h('span', `${duration(span)} ago`),
        samples.length < 6 && h('span', 'recording from now on'),
        h('span', shown === last ? 'now' : clock(shown.at)))));
  }
}

/** @param {[name: string, counter: Counter, colour: string][]} series @returns {Chart<Counted>} */
export const rateChart = (...series) =>
  new Chart('Message rates', perSecond, series.map(([name, counter, colour]) => ({ name, colour, read: (source) => rate(source, counter) })));

/** @returns {Chart<Depth>} */
export const depthChart = () => new Chart('Queued messages', count, [
  { name: 'Ready', colour: 'teal', read: (depth) => depth.messages_ready },
  { name: 'Unacked', colour: 'blue', read: (depth) => depth.messages_unacknowledged },
  { name: 'Delayed', colour: 'amber', read: (depth) => depth.messages_delayed },
]);
