// How the node's judgement of health is drawn. The console makes none of its own.

/**
 * @import { Health, Kind, Level, Sink, Source, State, Status, Tone, Worker } from './types.js'
 * @typedef {{ tone: Tone, kind?: string, message: string, fix: string }} Problem
 */

/** @type {Record<Level, Tone>} */
const LEVEL_TONES = { ok: 'good', idle: 'idle', busy: 'busy', unknown: 'warn', warning: 'warn', critical: 'bad' };

/**
 * For a table, which has a state and no health.
 * @type {Record<State, Tone>}
 */
export const TONES = {
  streaming: 'good',
  copying: 'busy',
  preparing: 'busy',
  starting: 'busy',
  paused: 'idle',
  retrying: 'bad',
  failed: 'bad',
};

/**
 * From the least need for attention to the most.
 * @type {Tone[]}
 */
const GRAVITY = ['good', 'idle', 'busy', 'warn', 'bad'];

/** @param {Tone} tone */
export const gravity = (tone) => GRAVITY.indexOf(tone);

/** @param {Tone[]} tones */
export const worst = (tones) => tones.reduce((one, other) => (gravity(other) > gravity(one) ? other : one), 'good');

/**
 * Takes an error's advice off its end.
 * @param {Tone} tone
 * @param {string} text
 * @returns {Problem}
 */
export function problemOf(tone, text) {
  const [message = '', ...fix] = text.split('. Fix: ');
  return { tone, message, fix: fix.join('. Fix: ') };
}

/**
 * The worst first. Those of a whole status are the ones that no source or sink has.
 * @param {{ health: Health }} subject
 * @returns {Problem[]}
 */
export const problemsOf = ({ health }) =>
  health.problems.map(({ level, ...problem }) => ({ tone: LEVEL_TONES[level], ...problem }));

/** @param {{ health: Health }} subject */
export const toneOf = ({ health }) => LEVEL_TONES[health.level];

/** @param {{ health: Health }} subject */
export const labelOf = ({ health }) => health.label;

/** @param {Status} status @returns {{ kind: Kind, worker: Source | Sink }[]} */
export const workersOf = (status) => [
  ...status.sources.map((worker) => ({ kind: /** @type {Kind} */ ('source'), worker })),
  ...status.sinks.map((worker) => ({ kind: /** @type {Kind} */ ('sink'), worker })),
];

/**
 * The worst that is wrong with the cluster, if anything is.
 * @param {Status | undefined} status
 */
export const clusterProblem = (status) => status && problemsOf(status).find(({ kind }) => kind === 'cluster');

/**
 * The state of everything, in a word or two.
 * @param {Status} status
 */
export const verdictOf = (status) => ({ tone: toneOf(status), text: labelOf(status) });

/**
 * The name that tells it from a namesake in another pipeline.
 * @param {Worker} worker
 */
export const fullName = (worker) => `${worker.pipeline}.${worker.name}`;

/** @param {Sink} sink */
export const isCaughtUp = (sink) =>
  sink.lag_events === 0 && sink.lag_seconds === 0 && sink.state !== 'copying' && sink.state !== 'preparing';

/** @param {Sink} sink */
export const isHook = (sink) => sink.target_family === 'hook';

/** @param {Sink} sink */
export const kindTitle = (sink) => (sink.target_title ?? sink.target).replace(/^./, (first) => first.toUpperCase());
