// What the pages of sources and sinks share.

import { get } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { Feed, status } from '../lib/feed.js';
import { ago, clock, sentence } from '../lib/format.js';
import { TONES, gravity, labelOf, problemOf, toneOf } from '../lib/health.js';
import { groupLink, topicLink } from '../lib/links.js';
import { badge, empty, heading, link, loaded, panel, prose } from '../ui/parts.js';

/**
 * @import { Child } from '../lib/dom.js'
 * @import { Kind, Point, Route, Sink, Source, Status, TableStatus, Worker } from '../lib/types.js'
 * @import { Chart } from '../ui/chart.js'
 * @import { Page } from '../ui/parts.js'
 * @import { Column } from '../ui/table.js'
 */

/**
 * @template {Worker} T
 * @param {Route} route @param {Kind} kind @param {(all: Status) => T[]} among @param {Chart[]} charts
 * @param {(worker: T, chartsView: Child) => Child} view
 * @returns {Page}
 */
export function workerPage({ args: [pipeline, name = ''], signal }, kind, among, charts, view) {
  /** @type {Feed<{ points: Point[] }>} */
  const history = new Feed(() => get('history', { name: `${pipeline}.${name}` }), 2000, signal);
  const chartsView = () =>
    loaded(history, ({ points }) =>
      h(
        'div.charts',
        charts.map((chart) => chart.view(points)),
      ),
    );
  return {
    title: name,
    view: () =>
      loaded(status, (all) => {
        const worker = among(all).find((each) => each.pipeline === pipeline && each.name === name);
        if (worker) return view(worker, chartsView());
        return empty(
          'search',
          `There is no ${kind} ${name} in pipeline ${pipeline}`,
          'It may have been removed or renamed.',
          link('#/', 'Go to the pipelines'),
        );
      }),
  };
}

/** @param {Source | Sink} worker @param {string} what @param {Child} tools */
export function workerHeading(worker, what, tools) {
  const { nodes } = worker;
  return heading(worker.name, {
    trail: ['#/', 'Pipelines'],
    beside: badge(toneOf(worker), labelOf(worker)),
    below: [
      `${what} in ${worker.pipeline}`,
      labelOf(worker) !== worker.state && sentence(`it is ${worker.state}`),
      nodes.length > 0 && `On node${nodes.length > 1 ? 's' : ''} ${nodes.join(', ')}`,
      'from' in worker &&
        worker.from.length === 1 &&
        worker.from.map((topic) => ['Reads ', link(topicLink(topic), topic)]),
      worker.standby && 'Standing by while another process does the work',
      link(groupLink(`waltide.${worker.pipeline}.${worker.name}`), 'Consumer group'),
    ],
    tools,
  });
}

/** @param {string} text */
function errorView(text) {
  const { message, fix } = problemOf('bad', text);
  return h('div.error', h('p', prose(sentence(message))), fix && h('p.muted', h('b', 'Fix: '), prose(fix)));
}

/** @param {Worker} worker */
export const delaysPanel = ({ delays = [] }) =>
  delays.length > 0 &&
  panel(
    'Where the time goes',
    h(
      'ul.delays',
      delays.map(({ message, fix }) => h('li', errorView(fix ? `${message}. Fix: ${fix}` : message))),
    ),
  );

/** @param {Worker} worker */
export function errorsPanel(worker) {
  const errors = worker.recent_errors.toSorted((one, other) => other.time_ms - one.time_ms);
  return panel(
    'Recent errors',
    errors.length === 0
      ? h('p.blank', 'None since it was started.')
      : h(
          'ol.errors',
          errors.map(({ time_ms, message, fix }) =>
            h(
              'li',
              h('time', clock(time_ms), h('small', ago(time_ms))),
              errorView(fix ? `${message}. Fix: ${fix}` : message),
            ),
          ),
        ),
  );
}

/** @type {Column<TableStatus>} */
export const STATE_COLUMN = {
  title: 'State',
  order: (table) => gravity(TONES[table.state]),
  cell: (table) => badge(TONES[table.state], table.state),
};

/** @param {TableStatus} table @param {string} [href] */
export const tableName = (table, href) => [
  href ? link(href, table.name) : table.name,
  table.error && errorView(table.error),
];
