import { h } from '../lib/dom.js';
import { UNKNOWN, bytes, duration, plural, rate, short, sum } from '../lib/format.js';
import { graphsOf } from '../lib/graph.js';
import { kindTitle, toneOf } from '../lib/health.js';
import { topicLink, workerLink } from '../lib/links.js';
import { icon, sinkIcon } from '../ui/icons.js';
import { badge, progress } from '../ui/parts.js';

/**
 * @import { Child } from '../lib/dom.js'
 * @import { RatedTopic } from '../lib/feed.js'
 * @import { Bundle, Graph } from '../lib/graph.js'
 * @import { Sink, Source, Status, Tone } from '../lib/types.js'
 * @typedef {{ left: number, width: number, height: number }} DiagramColumn Across in percent, and down in pixels.
 */

const SOURCES = { left: 0, width: 27, height: 72 };
const TOPICS = { left: 36.5, width: 27, height: 54 };
const SINKS = { left: 73, width: 27, height: 72 };
const GAP = 12;

/** @param {Child} value @param {string} label */
const reading = (value, label) => h('span', h('b', value), label && ` ${label}`);

/** @param {Source | Sink} worker */
const stateBadge = (worker) =>
  badge(toneOf(worker), worker.standby && worker.state === 'starting' ? 'standby' : worker.state);

/** @param {Source} source */
const sourceCard = (source) => [
  h('div.name', icon('database'), h('b', source.name), stateBadge(source)),
  h(
    'div.readings',
    reading(rate(source.rate), ''),
    source.copy
      ? progress(source.copy.rows / Math.max(source.copy.rows_expected, 1), 'Copied')
      : [reading(bytes(source.wal_held_bytes), 'WAL'), h('span.kind', 'PostgreSQL')],
  ),
];

/** @param {Sink} sink */
const sinkCard = (sink) => [
  h('div.name', icon(sinkIcon(sink)), h('b', sink.name), stateBadge(sink)),
  h(
    'div.readings',
    reading(rate(sink.rate), ''),
    sink.lag_events
      ? h('span', h('b', short(sink.lag_events)), ' behind, ', h('b', duration(sink.lag_seconds)))
      : h('span', sink.lag_events === 0 ? 'caught up' : `lag ${UNKNOWN}`),
    h('span.kind', sink.dead_letters ? plural(sink.dead_letters, 'dead letter') : kindTitle(sink)),
  ),
];

/** @param {Graph} graph @param {Map<string, RatedTopic> | undefined} topics */
function band(graph, topics) {
  /** @param {DiagramColumn} column @param {unknown[]} list */
  const extent = (column, list) => list.length * (column.height + GAP) - GAP;
  const height = Math.max(extent(SOURCES, graph.sources), extent(TOPICS, graph.bundles), extent(SINKS, graph.sinks));
  /**
   * @template T
   * @param {DiagramColumn} column
   * @param {T[]} list
   * @param {T} item
   */
  const top = (column, list, item) => (height - extent(column, list)) / 2 + list.indexOf(item) * (column.height + GAP);
  /**
   * @template T
   * @param {DiagramColumn} column
   * @param {T[]} list
   * @param {T} item
   */
  const box = (column, list, item) => ({
    left: `${column.left}%`,
    width: `${column.width}%`,
    top: `${top(column, list, item)}px`,
    height: `${column.height}px`,
  });
  /**
   * @param {DiagramColumn} from
   * @param {number} fromTop
   * @param {DiagramColumn} to
   * @param {number} toTop
   * @param {Tone} tone
   * @param {unknown} flows
   */
  const edge = (from, fromTop, to, toTop, tone, flows) => {
    const [x1, y1, x2, y2] = [from.left + from.width, fromTop + from.height / 2, to.left, toTop + to.height / 2];
    const d = `M${x1} ${y1}C${(x1 + x2) / 2} ${y1} ${(x1 + x2) / 2} ${y2} ${x2} ${y2}`;
    return h('path.edge', { d, class: `${tone}${flows ? ' flows' : ''}` });
  };
  /** @param {Bundle} bundle @param {'rate' | 'records' | 'offline'} field */
  const total = (bundle, field) => sum(bundle.topics.map((name) => topics?.get(name)?.[field]));

  const edges = graph.bundles.flatMap((bundle) => {
    const { source } = bundle;
    const y = top(TOPICS, graph.bundles, bundle);
    const flows = total(bundle, 'rate');
    const inflow =
      source?.state === 'streaming' || source?.state === 'copying' ? bundle.tone : source && toneOf(source);
    return [
      source && inflow && edge(SOURCES, top(SOURCES, graph.sources, source), TOPICS, y, inflow, flows),
      bundle.sinks.map((sink) =>
        edge(TOPICS, y, SINKS, top(SINKS, graph.sinks, sink), toneOf(sink), sink.rate && (flows || sink.lag_events)),
      ),
    ];
  });

  /** @param {Bundle} bundle */
  const topicCard = (bundle) => {
    const [name = ''] = bundle.topics;
    const alone = bundle.topics.length === 1;
    const failed = bundle.tone === 'bad' || bundle.tone === 'warn';
    let href = alone
      ? topicLink(name)
      : `#/topics?${new URLSearchParams({ filter: bundle.source ? `${bundle.source.name}.` : '' })}`;
    if (failed && bundle.source) href = workerLink('source', bundle.source);
    const offline = Boolean(total(bundle, 'offline'));
    return h(
      'a.card.topic',
      {
        key: name,
        href,
        title: alone ? name : null,
        class: offline ? 'bad' : bundle.tone,
        style: box(TOPICS, graph.bundles, bundle),
      },
      h('div.name', icon(alone ? 'topic' : 'topics'), h('b', alone ? name : plural(bundle.topics.length, 'topic'))),
      h(
        'div.readings',
        failed
          ? h('span', 'not captured')
          : [reading(rate(total(bundle, 'rate')), ''), reading(short(total(bundle, 'records')), 'records')],
        offline ? h('span.kind', 'no leader') : bundle.tone === 'busy' && h('span.kind', 'copying'),
      ),
    );
  };

  return h(
    'section.band',
    { key: graph.name, 'aria-label': `Pipeline ${graph.name}` },
    h('h2', graph.name),
    h(
      'div.canvas',
      { style: { height: `${height}px` } },
      h('svg', { viewBox: `0 0 100 ${height}`, preserveAspectRatio: 'none', 'aria-hidden': true }, edges),
      graph.sources.map((source) =>
        h(
          'a.card',
          {
            key: source.name,
            href: workerLink('source', source),
            class: toneOf(source),
            style: box(SOURCES, graph.sources, source),
          },
          sourceCard(source),
        ),
      ),
      graph.bundles.map(topicCard),
      graph.sinks.map((sink) =>
        h(
          'a.card',
          { key: sink.name, href: workerLink('sink', sink), class: toneOf(sink), style: box(SINKS, graph.sinks, sink) },
          sinkCard(sink),
        ),
      ),
    ),
  );
}

/**
 * Each pipeline, from its sources through its topics to its sinks.
 * @param {Status} status
 * @param {Map<string, RatedTopic>} [topics]
 */
export function diagram(status, topics) {
  /** @param {DiagramColumn} column @param {string} title */
  const label = (column, title) => h('span', { style: { left: `${column.left}%` } }, title);
  return h(
    'div.panel.scroll',
    h(
      'div.diagram',
      h(
        'div.column-titles',
        { 'aria-hidden': true },
        label(SOURCES, 'Sources'),
        label(TOPICS, 'Topics'),
        label(SINKS, 'Sinks'),
      ),
      graphsOf(status).map((graph) => band(graph, topics)),
    ),
  );
}
