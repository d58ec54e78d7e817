import { plural } from './format.js';

/**
 * @import { Cluster, Kind, Sink, Source, State, Status, Tone, Worker } from './types.js'
 * @typedef {{ tone: Tone, message: string, fix: string }} Problem
 */

/** @type {Record<State, Tone>} */
export const TONES = {
  streaming: 'good',
  copying: 'busy',
  starting: 'busy',
  paused: 'idle',
  retrying: 'warn',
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
 * All that someone should know about a source or sink.
 * @param {Source | Sink} worker
 * @returns {Problem[]}
 */
export function problemsOf(worker) {
  const problems = worker.error ? [problemOf(worker.state === 'retrying' ? 'warn' : 'bad', worker.error)] : [];
  const [first, ...others] = worker.tables.filter((table) => table.error && table.error !== worker.error);
  if (first?.error) {
    const problem = problemOf(first.state === 'retrying' ? 'warn' : 'bad', first.error);
    if (others.length > 0) problem.message += ` (and ${plural(others.length, 'more table')})`;
    problems.push(problem);
  }
  problems.push(...worker.warnings.map((warning) => problemOf('warn', warning)));
  if ('target' in worker && worker.lag_events === null && worker.state === 'streaming') {
    problems.push(problemOf('warn', 'its lag is not known, because the brokers do not answer'));
  }
  if ('target' in worker && worker.dead_letters) {
    problems.push({ tone: 'warn', message: `${plural(worker.dead_letters, 'dead letter')} to retry or drop`, fix: '' });
  }
  return problems;
}

/** @param {Source | Sink} worker */
export const toneOf = (worker) => worst([TONES[worker.state], ...problemsOf(worker).map((problem) => problem.tone)]);

/** @param {Status} status @returns {{ kind: Kind, worker: Source | Sink }[]} */
export const workersOf = (status) => [
  ...status.sources.map((worker) => ({ kind: /** @type {Kind} */ ('source'), worker })),
  ...status.sinks.map((worker) => ({ kind: /** @type {Kind} */ ('sink'), worker })),
];

/**
 * The worst that is wrong with the cluster, if anything is.
 * @param {Cluster | null | undefined} cluster
 * @returns {Problem | undefined}
 */
export function clusterProblem(cluster) {
  if (!cluster) return undefined;
  const { offline, below_minimum: below, under_replicated: thin } = cluster.partitions;
  const down = cluster.nodes.filter((node) => node.state !== 'live' && node.state !== 'decommissioned');
  if (cluster.leader === null) return problemOf('bad', 'this node hears no controller leader');
  if (offline > 0) return problemOf('bad', `${plural(offline, 'partition')} without a leader`);
  if (below > 0) return problemOf('bad', `${plural(below, 'partition')} with too few replicas in sync to take writes`);
  if (thin > 0) return problemOf('warn', `${plural(thin, 'partition')} under-replicated`);
  return down.length > 0 ? problemOf('warn', `${plural(down.length, 'node')} down`) : undefined;
}

/**
 * The state of everything, in a word or two.
 * @param {Status} status
 * @param {Cluster | null | undefined} cluster
 * @returns {{ tone: Tone, text: string }}
 */
export function verdictOf(status, cluster) {
  const workers = workersOf(status).map(({ worker }) => worker);
  const ailment = clusterProblem(cluster);
  const tone = worst([...workers.map(toneOf), ailment?.tone ?? 'good']);
  /** @param {State} state */
  const number = (state) => workers.filter((worker) => worker.state === state).length;
  const ailing = workers.filter((worker) => gravity(toneOf(worker)) >= gravity('warn')).length;
  if (ailing > 0) return { tone, text: `${ailing} ${ailing === 1 ? 'needs' : 'need'} attention` };
  if (ailment) return { tone, text: 'Cluster degraded' };
  if (status.warnings.length > 0) return { tone: 'warn', text: plural(status.warnings.length, 'warning') };
  if (workers.length === 0) return { tone: 'idle', text: 'No pipeline' };
  if (tone === 'busy') return { tone, text: number('copying') > 0 ? 'Copying' : 'Starting' };
  return { tone, text: tone === 'idle' ? `${number('paused')} paused` : 'Healthy' };
}

/**
 * The name that tells it from a namesake in another pipeline.
 * @param {Worker} worker
 */
export const fullName = (worker) => `${worker.pipeline}.${worker.name}`;

/** @param {Sink} sink */
export const isHook = (sink) => sink.target_family === 'hook';

/** @param {Sink} sink */
export const kindTitle = (sink) => (sink.target_title ?? sink.target).replace(/^./, (first) => first.toUpperCase());
