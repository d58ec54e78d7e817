import { h } from '../lib/dom.js';
import { UNKNOWN, clock, count, duration, plural, rate, short } from '../lib/format.js';
import { isCaughtUp, isHook, kindTitle, problemsOf } from '../lib/health.js';
import { topicLink } from '../lib/links.js';
import { mayAdminister } from '../lib/session.js';
import { Chart } from '../ui/chart.js';
import { button, figure, link, notice, panel } from '../ui/parts.js';
import { Table } from '../ui/table.js';
import { backfill, pauseButton, replay } from './actions.js';
import { deadLetters } from './dead.js';
import { gapsView } from './gaps.js';
import { STATE_COLUMN, delaysPanel, errorsPanel, tableName, workerHeading, workerPage } from './worker.js';

/** @import { Route, Sink, TableStatus } from '../lib/types.js' */

/** @param {Sink} sink */
function attemptFigure(sink) {
  if (!sink.next_attempt) return figure('Next attempt', 'None due', sink.health.level === 'ok' && 'nothing is failing');
  const at = Date.parse(sink.next_attempt);
  const seconds = Math.ceil((at - Date.now()) / 1000);
  return figure('Next attempt', seconds > 0 ? `In ${duration(seconds)}` : 'Now', `at ${clock(at)}`, 'warn');
}

/** @param {Sink} sink */
function lagFigure(sink) {
  const seconds = sink.lag_seconds;
  if (seconds === null) return figure('Lag', UNKNOWN, 'not known');
  return figure('Lag', duration(seconds), isCaughtUp(sink) ? 'caught up' : 'since the source’s commit');
}

/** @param {Sink} sink */
function requestsFigure({ requests }) {
  if (!requests) return figure('Request time', UNKNOWN, 'no request in the last minute');
  const failed = requests.failed > 0 ? `, ${count(requests.failed)} of ${count(requests.count)} failed` : '';
  return figure(
    'Request time',
    duration(requests.median_seconds),
    `median; slowest 1% ${duration(requests.p99_seconds)}${failed}`,
  );
}

/** @param {Sink} sink */
function problemsView(sink) {
  const others = problemsOf(sink).filter(({ kind }) => kind !== 'gap');
  return [
    gapsView(sink),
    others.map((problem) => notice(problem.tone, problem)),
    sink.reply && panel('The endpoint’s last reply', h('pre.reply', sink.reply)),
  ];
}

/** @param {Route} route */
export function sinkPage(route) {
  /** @type {Table<TableStatus>} */
  const tables = new Table('tables', (table) => table.name, { sortedBy: 'State' });
  /** @type {Table<string>} */
  const topics = new Table('topics', (topic) => topic);
  const deadView = deadLetters(route.signal);
  const charts = [
    new Chart('Rate', (point) => point.rate, rate),
    new Chart('Lag in events', (point) => point.lag_events, short),
    new Chart('Lag in time', (point) => point.lag_seconds, duration),
  ];

  return workerPage(
    route,
    'sink',
    (all) => all.sinks,
    charts,
    (sink, chartsView) => [
      workerHeading(sink, `${kindTitle(sink)} sink`, [
        isHook(sink) &&
          h(
            'a.button',
            { href: `#/preview/${[sink.pipeline, sink.name].map(encodeURIComponent).join('/')}` },
            'Preview',
          ),
        mayAdminister() &&
          (isHook(sink)
            ? button('Replay', () => replay(sink), { icon: 'replay' })
            : button('Backfill', () => backfill(sink), { icon: 'replay' })),
        pauseButton('sink', sink),
      ]),
      problemsView(sink),
      h(
        'div.figures',
        figure('Events', count(sink.events), 'since it was started'),
        lagFigure(sink),
        figure('Waiting', count(sink.lag_events), isHook(sink) ? 'in the log, before its rules' : 'in the log'),
        isHook(sink)
          ? [
              requestsFigure(sink),
              attemptFigure(sink),
              figure(
                'Dead letters',
                sink.dead_letters === undefined && sink.lag_events !== null ? 'Off' : count(sink.dead_letters),
                '',
                sink.dead_letters ? 'warn' : undefined,
              ),
            ]
          : figure('Tables', count(sink.tables.length), `from ${plural(sink.from.length, 'topic')}`),
      ),
      delaysPanel(sink),
      chartsView,
      isHook(sink) && deadView(sink),
      sink.tables.length > 0 &&
        panel(
          'Tables',
          tables.view(sink.tables, [
            { title: 'Table', order: (table) => table.name, cell: (table) => tableName(table) },
            STATE_COLUMN,
          ]),
        ),
      errorsPanel(sink),
      sink.from.length > 1 &&
        panel(
          'Reads from',
          topics.view(sink.from, [{ title: 'Topic', cell: (topic) => link(topicLink(topic), topic) }]),
        ),
    ],
  );
}
