import { ApiError, get } from './api.js';
import { redraw } from './dom.js';
import { mayLook, sessionEvents } from './session.js';

/** @import { Cluster, Status, Topic } from './types.js' */

/** However slow an answer is, asking for it takes at most a fifth of the time, up to the longest pause. */
const REST_FACTOR = 4;
const LONGEST_PAUSE_MS = 10_000;

/**
 * An answer that is kept fresh while the tab is visible and the user may look. After a failure it keeps the last good
 * one.
 * @template T
 */
export class Feed {
  /** @type {T | undefined} */
  data;
  /** @type {ApiError | undefined} */
  error;
  /** When `data` came. */
  at = 0;
  #load;
  #everyMs;
  #signal;
  #timer = 0;
  #round = 0;

  /**
   * @param {(last: T | undefined) => Promise<T>} load
   * @param {number} everyMs
   * @param {AbortSignal} [signal] Ends it.
   */
  constructor(load, everyMs, signal) {
    this.#load = load;
    this.#everyMs = everyMs;
    this.#signal = signal;
    document.addEventListener('visibilitychange', () => document.hidden || this.refresh(), { signal });
    sessionEvents.addEventListener('change', () => this.refresh(), { signal });
    this.refresh();
  }

  /** Asks now. What was asked for earlier and has yet to come is ignored. */
  async refresh() {
    clearTimeout(this.#timer);
    if (this.#signal?.aborted) return;
    const round = ++this.#round;
    if (!mayLook()) {
      [this.data, this.error] = [undefined, undefined];
      return;
    }
    const began = Date.now();
    const outcome = await this.#load(this.data).then(
      (data) => ({ data, error: undefined, at: Date.now() }),
      (thrown) => ({ error: ApiError.of(thrown) }),
    );
    if (round !== this.#round) return;
    Object.assign(this, outcome);
    redraw();
    const pause = Math.max(this.#everyMs, Math.min(REST_FACTOR * (Date.now() - began), LONGEST_PAUSE_MS));
    this.#timer = setTimeout(() => document.hidden || this.refresh(), pause);
  }
}

/** @type {Feed<Status>} */
export const status = new Feed(() => get('status'), 1000);

/**
 * Null in a process that uses another cluster's brokers.
 * @type {Feed<Cluster | null>}
 */
export const cluster = new Feed(
  (last) =>
    last === null
      ? Promise.resolve(null)
      : get('cluster').catch((thrown) => (ApiError.of(thrown).status === 404 ? null : Promise.reject(thrown))),
  2000,
);

/** @typedef {Topic & { rate: number | null }} RatedTopic */

/** A topic's rate is taken over this many answers. */
const RATE_WINDOW = 5;

/**
 * The topics by name, each with its recent rate.
 * @param {AbortSignal} signal
 * @returns {Feed<Map<string, RatedTopic>>}
 */
export function topicFeed(signal) {
  /** @type {{ at_ms: number, written: Map<string, number | null> }[]} */
  let earlier = [];
  const load = async () => {
    /** @type {{ at_ms: number, topics: Topic[] }} */
    const { at_ms, topics } = await get('topics');
    /** @param {Topic} topic */
    const rateOf = ({ name, written }) => {
      const then = earlier.find((each) => typeof each.written.get(name) === 'number');
      if (!then || written === null || at_ms <= then.at_ms) return null;
      return Math.max((1000 * (written - (then.written.get(name) ?? 0))) / (at_ms - then.at_ms), 0);
    };
    earlier = earlier.filter((each) => at_ms - each.at_ms < 3 * LONGEST_PAUSE_MS).slice(-RATE_WINDOW);
    const rated = new Map(topics.map((topic) => [topic.name, { ...topic, rate: rateOf(topic) }]));
    earlier.push({ at_ms, written: new Map(topics.map((topic) => [topic.name, topic.written])) });
    return rated;
  };
  return new Feed(load, 2000, signal);
}
