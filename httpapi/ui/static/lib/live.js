import { asRefusal } from './api.js';
import { redraw } from './dom.js';

export const tickMillis = 2000;

/** The period, in ticks, of what seldom changes. */
export const slowly = 5;

/**
 * Something that is asked for again and again. It keeps its last value through a failure.
 * @template T
 */
export class Feed {
  /** @type {T | undefined} */
  value;
  /** @type {import('./api.js').Refusal | undefined} */
  error;
  #ask;
  #period;
  #took;
  #wait = 0;
  #turn = 0;

  /**
   * @param {() => Promise<T>} ask @param {number} [period] in ticks
   * @param {(value: T) => void} [took] is given each new value, but no answer that was overtaken
   */
  constructor(ask, period = 1, took) {
    this.#ask = ask;
    this.#period = period;
    this.#took = took;
  }

  async load() {
    const turn = ++this.#turn;
    this.#wait = Infinity; // a slow broker is not asked twice
    const outcome = await this.#ask().then(
      (value) => ({ value, error: undefined }),
      (error) => ({ error: asRefusal(error) }),
    );
    if (turn !== this.#turn) return;
    Object.assign(this, outcome);
    if (!outcome.error) this.#took?.(outcome.value);
    this.#wait = this.#period;
    redraw();
  }

  /** Drops the value, and any answer that is on its way. */
  forget() {
    this.#turn++;
    this.value = this.error = undefined;
  }

  tick() {
    if (--this.#wait <= 0) this.load();
  }
}

/** @type {Set<Polled>} */
let watched = new Set();

/** @param {Polled[]} feeds replace the ones before; each is loaded now unless it was among those */
export function watch(feeds) {
  const before = watched;
  watched = new Set(feeds);
  for (const feed of watched) if (!before.has(feed)) feed.load();
}

export const refresh = () => Promise.all([...watched].map((feed) => feed.load()));

function tick() {
  if (!document.hidden) for (const feed of watched) feed.tick();
}

setInterval(tick, tickMillis);
document.addEventListener('visibilitychange', tick);
