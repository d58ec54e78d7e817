import { h } from '../lib/dom.js';
import { UNKNOWN, bytes, duration, plural, rate, short, sum } from '../lib/format.js';
import { graphsOf } from '../lib/graph.js';
import { isCaughtUp, kindTitle, labelOf, toneOf } from '../lib/health.js';
import { topicLink, workerLink } from '../lib/links.js';
import { icon, sinkIcon } from '../ui/icons.js';
import { badge, nameView, progress, total } from '../ui/parts.js';

/**
 * @import { Child } from '../lib/dom.js'
 * @import { RatedTopic } from '../lib/feed.js'
 * @import { Bundle, Graph } from '../lib/graph.js'
 * @import { Kind, Sink, Source, Status, Tone } from '../lib/types.js'
 * @import { Icon } from '../ui/icons.js'
 * @typedef {Map<string, RatedTopic> | undefined} Topics
 */

/** @param {Child} value @param {string} [label] */
const reading = (value, label) => h('span', h('b', value), label && ` ${label}`);

/** @param {string} text @param {Tone} [tone] */
const remark = (text, tone) => h('span.kind', { class: tone }, text);

/** @param {Kind} kind @param {Source | Sink} worker @param {Icon} symbol @param {Child} readings */
const workerCard = (kind, worker, symbol, readings) =>
  h(
    'a.card',
    { key: worker.name, href: workerLink(kind, worker), class: toneOf(worker) },
    icon(symbol),
    h('div.name', h('b', nameView(worker.name)), badge(toneOf(worker), labelOf(worker))),
    h('div.readings', reading(rate(worker.rate)), readings),
  );

/** @param {Source} source */
const sourceCard = (source) =>
  workerCard(
    'source',
    source,
    'database',
    source.copy
      ? progress(source.copy.rows / Math.max(source.copy.rows_expected, 1), 'Copied')
      : [reading(bytes(source.wal_held_bytes), 'WAL'), remark('PostgreSQL')],
  );

/**
 * A sink with nothing left to read is still behind while its source is.
 * @param {Sink} sink
 */
function lagView(sink) {
  const { lag_events: events, lag_seconds: seconds } = sink;
  if (isCaughtUp(sink)) return h('span', 'caught up');
  if (events === 0 && seconds === 0) return h('span', 'awaits the rest of a copy');
  if (events) return h('span', h('b', short(events)), ' behind', Boolean(seconds) && [', ', h('b', duration(seconds))]);
  return seconds ? reading(duration(seconds), 'behind') : h('span', `lag ${UNKNOWN}`);
}

/** @param {Sink} sink */
function sinkCard(sink) {
  const letters = sink.dead_letters ? plural(sink.dead_letters, 'dead letter') : '';
  const note = letters && letters !== labelOf(sink) ? remark(letters, 'warn') : remark(kindTitle(sink));
  return workerCard('sink', sink, sinkIcon(sink), [lagView(sink), note]);
}

/** @param {Bundle} bundle @param {Topics} topics */
function figuresOf(bundle, topics) {
  const each = bundle.topics.map((name) => topics?.get(name));
  const rates = each.map((topic) => topic?.rate);
  const stale = each.some((topic) => topic?.stale);
  return {
    rate: sum(rates),
    partialRate: rates.some((one) => typeof one !== 'number'),
    records: sum(each.map((topic) => topic?.records_at_least)),
    partialRecords: each.some((topic) => typeof topic?.records !== 'number'),
    stale,
    offline: !stale && each.some((topic) => topic?.offline),
  };
}

/** @param {Bundle} bundle @param {Topics} topics */
function topicCard(bundle, topics) {
  const { source, tone } = bundle;
  const [name = ''] = bundle.topics;
  const alone = bundle.topics.length === 1;
  const failed = tone === 'bad' || tone === 'warn';
  let href = alone ? topicLink(name) : `#/topics?${new URLSearchParams({ filter: source ? `${source.name}.` : '' })}`;
  if (failed && source) href = workerLink('source', source);
  const figures = figuresOf(bundle, topics);
  const trouble = figures.offline ? 'bad' : figures.stale && 'warn';
  return h(
    'a.card.topic',
    { key: name, href, class: trouble || tone },
    icon(alone ? 'topic' : 'topics'),
    h('div.name', h('b', alone ? nameView(name) : plural(bundle.topics.length, 'topic'))),
    h(
      'div.readings',
      failed
        ? h('span', 'not captured')
        : [
            reading(total(figures.rate, figures.partialRate, rate)),
            reading(total(figures.records, figures.partialRecords, short), 'records'),
          ],
      trouble
        ? remark(figures.offline ? 'no leader' : 'leader unknown', trouble)
        : tone === 'busy' && remark('copying'),
    ),
  );
}

/**
 * How far down its column the middle of an item's card is, in percent.
 * @template T
 * @param {T[]} column
 * @param {T} item
 */
const middleOf = (column, item) => (100 * (column.indexOf(item) + 0.5)) / column.length;

/** @param {number} from @param {number} to @param {Tone} tone @param {unknown} flows */
const edge = (from, to, tone, flows) =>
  h('path.edge', { d: `M0 ${from}C50 ${from} 50 ${to} 100 ${to}`, class: `${tone}${flows ? ' flows' : ''}` });

/** @param {Child} edges */
const edgesView = (edges) =>
  h('div.edges', h('svg', { viewBox: '0 0 100 100', preserveAspectRatio: 'none', 'aria-hidden': true }, edges));

/** @param {Graph} graph @param {Topics} topics */
function band({ name, sources, bundles, sinks }, topics) {
  const inflows = bundles.map((bundle) => {
    const { source } = bundle;
    if (!source) return null;
    const tone = source.state === 'streaming' || source.state === 'copying' ? bundle.tone : toneOf(source);
    return edge(middleOf(sources, source), middleOf(bundles, bundle), tone, figuresOf(bundle, topics).rate);
  });
  const outflows = bundles.map((bundle) => {
    const flows = figuresOf(bundle, topics).rate;
    return bundle.sinks.map((sink) =>
      edge(middleOf(bundles, bundle), middleOf(sinks, sink), toneOf(sink), sink.rate && (flows || sink.lag_events)),
    );
  });
  return h(
    'section.band',
    { key: name, 'aria-label': `Pipeline ${name}` },
    h('h2', nameView(name)),
    h(
      'div.canvas',
      h('div.slots', h('h3', 'Sources'), sources.map(sourceCard)),
      edgesView(inflows),
      h(
        'div.slots.topics',
        h('h3', 'Topics'),
        bundles.map((bundle) => topicCard(bundle, topics)),
      ),
      edgesView(outflows),
      h('div.slots', h('h3', 'Sinks'), sinks.map(sinkCard)),
    ),
  );
}

/**
 * Each pipeline, from its sources through its topics to its sinks.
 * @param {Status} status
 * @param {Topics} [topics]
 */
export const diagram = (status, topics) =>
  h(
    'div.panel.diagram',
    h('div.column-titles', { 'aria-hidden': true }, h('span', 'Sources'), h('span', 'Topics'), h('span', 'Sinks')),
    graphsOf(status).map((graph) => band(graph, topics)),
  );
