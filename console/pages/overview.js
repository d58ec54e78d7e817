import { h } from '../lib/dom.js';
import { status, topicFeed } from '../lib/feed.js';
import { UNKNOWN, bytes, count, duration, greatest, plural, rate, sum } from '../lib/format.js';
import { gapText } from '../lib/gaps.js';
import { gravity, problemsOf, verdictOf, workersOf } from '../lib/health.js';
import { workerLink } from '../lib/links.js';
import { badge, empty, figure, heading, link, loaded, notice, total } from '../ui/parts.js';
import { diagram } from './diagram.js';

/**
 * @import { Route, Sink, Source, Status } from '../lib/types.js'
 * @import { Page } from '../ui/parts.js'
 */

const MAX_PROBLEMS = 5;

/**
 * A gap's times are given in the browser's zone.
 * @param {Source | Sink} worker
 */
function shownProblems(worker) {
  const gaps = ('gaps' in worker && worker.gaps) || [];
  const message = `there is a gap: it has missed ${gaps.map(gapText).join('; ')}`;
  return problemsOf(worker).map((problem) => (problem.kind === 'gap' ? { ...problem, message } : problem));
}

/** @param {Status} all */
function problemsView(all) {
  const problems = workersOf(all)
    .flatMap(({ kind, worker }) => shownProblems(worker).map((problem) => ({ ...problem, kind, worker })))
    .sort((one, other) => gravity(other.tone) - gravity(one.tone));
  return [
    problems.slice(0, MAX_PROBLEMS).map((problem) =>
      notice(problem.tone, problem, {
        lead: [link(workerLink(problem.kind, problem.worker), problem.worker.name), ' '],
      }),
    ),
    problems.length > MAX_PROBLEMS && h('p.muted', `${count(problems.length - MAX_PROBLEMS)} more are marked below.`),
  ];
}

/**
 * A sink whose lag is not known may be the one that is furthest behind.
 * @param {Sink[]} sinks
 */
function lagFigure(sinks) {
  const lag = greatest(sinks.map((sink) => sink.lag_seconds));
  const unknown = sinks.filter((sink) => sink.lag_seconds === null).length;
  if (unknown > 0) {
    return figure(
      'Longest lag',
      lag ? total(lag, true, duration) : UNKNOWN,
      `not known for ${plural(unknown, 'sink')}`,
    );
  }
  const last = lag ? sinks.find((sink) => sink.lag_seconds === lag) : undefined;
  return figure(
    'Longest lag',
    duration(lag),
    last ? ['at ', link(workerLink('sink', last), last.name)] : lag === 0 && '0 events waiting',
  );
}

/** @param {Status} all */
function figuresView({ sources, sinks }) {
  const tables = sum(sources.map((source) => source.tables.length)) ?? 0;
  const held = sources.map((source) => source.wal_held_bytes);
  const unmeasured = held.filter((each) => each === null).length;
  return h(
    'div.figures',
    figure('Captured', rate(sum(sources.map((source) => source.rate))), `events from ${plural(tables, 'table')}`),
    figure('Handled', rate(sum(sinks.map((sink) => sink.rate))), `events by ${plural(sinks.length, 'sink')}`),
    lagFigure(sinks),
    figure(
      'WAL held',
      total(sum(held), unmeasured > 0, bytes),
      unmeasured > 0
        ? `not known for ${plural(unmeasured, 'source')}`
        : `by ${plural(sources.length, 'replication slot')}`,
    ),
  );
}

/** @param {Route} route @returns {Page} */
export function overviewPage({ signal }) {
  const topics = topicFeed(signal);
  const view = () =>
    loaded(status, (all) => {
      const verdict = verdictOf(all);
      const advice = 'Write a file with `waltide init`, and hand it to this cluster with `waltide apply FILE`.';
      return [
        heading('Pipelines', { beside: badge(verdict.tone, verdict.text) }),
        problemsOf(all).map((problem) =>
          notice(problem.tone, problem, { lead: problem.kind === 'cluster' && [link('#/cluster', 'Cluster'), ' '] }),
        ),
        workersOf(all).length > 0
          ? [problemsView(all), figuresView(all), diagram(all, topics.error ? undefined : topics.data)]
          : all.warnings.length === 0 && h('div.panel', empty('pipeline', 'No pipeline runs here yet', advice)),
      ];
    });
  return { title: 'Pipelines', view };
}
