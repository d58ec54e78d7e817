import { h } from '../lib/dom.js';
import { clock, count, duration, plural, rate, short } from '../lib/format.js';
import { isHook, kindTitle, problemsOf } from '../lib/health.js';
import { topicLink } from '../lib/links.js';
import { Chart } from '../ui/chart.js';
import { button, figure, link, notice, panel } from '../ui/parts.js';
import { Table } from '../ui/table.js';
import { acceptGap, backfill, pauseButton, replay } from './actions.js';
import { deadLetters } from './dead.js';
import { STATE_COLUMN, errorsPanel, tableName, workerHeading, workerPage } from './worker.js';

/** @import { Route, Sink, TableStatus } from '../lib/types.js' */

/** @param {Sink} sink */
function attemptFigure(sink) {
  if (!sink.next_attempt) return figure('Next attempt', 'None due', sink.error ? '' : 'nothing is failing');
  const at = Date.parse(sink.next_attempt);
  const seconds = Math.ceil((at - Date.now()) / 1000);
  return figure('Next attempt', seconds > 0 ? `In ${duration(seconds)}` : 'Now', `at ${clock(at)}`, 'warn');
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
        Boolean(sink.gaps?.length) && button('Accept gap', () => acceptGap(sink), { class: 'danger' }),
        isHook(sink)
          ? button('Replay', () => replay(sink), { icon: 'replay' })
          : button('Backfill', () => backfill(sink), { icon: 'replay' }),
        pauseButton('sink', sink),
      ]),
      problemsOf(sink).map((problem) => notice(problem.tone, problem)),
      h(
        'div.figures',
        figure('Events', count(sink.events), 'since it was started'),
        figure(
          'Waiting',
          count(sink.lag_events),
          sink.lag_events ? `the oldest for ${duration(sink.lag_seconds)}` : sink.lag_events === 0 && 'caught up',
        ),
        isHook(sink)
          ? [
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
