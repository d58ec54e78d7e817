import { h } from '../lib/dom.js';
import { topicFeed } from '../lib/feed.js';
import { bytes, count, duration, plural, rate, sentence, short } from '../lib/format.js';
import { problemsOf } from '../lib/health.js';
import { topicLink } from '../lib/links.js';
import { mayAdminister } from '../lib/session.js';
import { Chart } from '../ui/chart.js';
import { button, figure, notice, panel, progress, prose } from '../ui/parts.js';
import { Table, figures } from '../ui/table.js';
import { pauseButton, resync } from './actions.js';
import { STATE_COLUMN, delaysPanel, errorsPanel, tableName, workerHeading, workerPage } from './worker.js';

/** @import { Route, Source, TableStatus } from '../lib/types.js' */

/** @param {NonNullable<Source['copy']>} copy */
const copyProgress = ({ rows, rows_expected: expected, rows_per_second: speed, seconds_left: left }) => [
  progress(rows / Math.max(expected, 1), 'All tables'),
  h(
    'p.facts',
    h('span', `${count(rows)} of about ${plural(expected, 'row')}`),
    h('span', `${short(speed)} rows a second`),
    left !== null && h('span', `about ${duration(left)} left`),
  ),
];

/** @param {Source} source */
function copyPanel({ copy, copies = [], state }) {
  if (!copy && copies.length === 0) return undefined;
  const reasons = copies.map(({ message }) =>
    h('p', prose(sentence(state === 'paused' ? `it was ${message}` : message))),
  );
  return panel('Copy', h('div.copy-progress', reasons, copy && copyProgress(copy)));
}

/** @param {TableStatus} table */
function copyCell({ name, rows_copied: copied, rows_expected: expected }) {
  if (copied === undefined) return undefined;
  return h(
    'div.meter',
    expected ? progress(copied / expected, name) : null,
    expected ? `${count(copied)} of about ${count(expected)}` : plural(copied, 'row'),
  );
}

/** @param {Route} route */
export function sourcePage(route) {
  const topics = topicFeed(route.signal);
  /** @type {Table<TableStatus>} */
  const tables = new Table('tables', (table) => table.name, { sortedBy: 'State' });
  const charts = [
    new Chart('Rate', (point) => point.rate, rate),
    new Chart('Lag in time', (point) => point.lag_seconds, duration),
    new Chart('WAL held', (point) => point.wal_held_bytes, bytes, 1024),
  ];
  /** @param {TableStatus} table */
  const topicOf = (table) => topics.data?.get(table.topic ?? '');

  return workerPage(
    route,
    'source',
    (all) => all.sources,
    charts,
    (source, chartsView) => {
      const failed = source.tables.filter((table) => table.state === 'failed').length;
      const copying = source.tables.filter((table) => table.rows_copied !== undefined).length;
      return [
        workerHeading(source, 'PostgreSQL source', [
          h('a.button', { href: `#/preview?${new URLSearchParams({ from: source.name })}` }, 'Try a hook'),
          mayAdminister() && button('Resync', () => resync(source), { icon: 'replay' }),
          pauseButton('source', source),
        ]),
        problemsOf(source).map((problem) => notice(problem.tone, problem)),
        source.state === 'paused' &&
          notice('idle', { message: 'while this source is paused, its database keeps WAL for it' }),
        h(
          'div.figures',
          figure('Events', count(source.events), 'since it was started'),
          figure(
            'Tables',
            count(source.tables.length),
            [failed > 0 && `${count(failed)} failed`, copying > 0 && `${count(copying)} being read`]
              .filter(Boolean)
              .join(', '),
            failed > 0 ? 'bad' : undefined,
          ),
          figure('Lag', duration(source.lag_seconds), source.lag_seconds === null ? 'not known' : 'from commit to log'),
          figure('WAL held', bytes(source.wal_held_bytes), 'by its replication slot'),
          figure('Row store', bytes(source.row_store_bytes), 'for whole old rows'),
        ),
        copyPanel(source),
        delaysPanel(source),
        chartsView,
        panel(
          'Tables',
          source.tables.length === 0
            ? h(
                'p.blank',
                source.state === 'streaming'
                  ? 'No table matches this source.'
                  : 'They show once the source is running.',
              )
            : tables.view(source.tables, [
                {
                  title: 'Table',
                  order: (table) => table.name,
                  cell: (table) => tableName(table, topicOf(table) && topicLink(table.topic ?? '')),
                },
                STATE_COLUMN,
                ...(copying > 0 ? [{ title: 'Copied', cell: copyCell }] : []),
                figures('Rate', (table) => topicOf(table)?.rate, rate),
                figures('Records', (table) => topicOf(table)?.records),
                {
                  title: 'Action',
                  class: 'actions',
                  cell: (table) =>
                    table.state !== 'failed' &&
                    mayAdminister() &&
                    button('Resync', () => resync(source, [table.name]), { 'aria-label': `Resync ${table.name}` }),
                },
              ]),
        ),
        errorsPanel(source),
      ];
    },
  );
}
