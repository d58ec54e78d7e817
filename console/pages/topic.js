import { get } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { Feed, status } from '../lib/feed.js';
import { remember, workerLink } from '../lib/links.js';
import { heading, link, loaded, nameView, notice, panel } from '../ui/parts.js';
import { inSyncView, leaderView, recordsText, staleNotice } from '../ui/replicas.js';
import { Table, figures } from '../ui/table.js';
import { Browser } from './browser.js';

/**
 * @import { Route, TopicDetail } from '../lib/types.js'
 * @import { Page } from '../ui/parts.js'
 */

/** @param {TopicDetail} topic */
function factsOf({ name, partitions, table }) {
  const source = status.data?.sources.find((each) => each.tables.some((one) => one.topic === name));
  const sinks = status.data?.sinks.filter((sink) => sink.from.includes(name)) ?? [];
  return [
    table
      ? ['Table ', nameView(table.name), source && [' of ', link(workerLink('source', source), source.name)]]
      : 'Plain topic',
    recordsText(partitions),
    sinks.length > 0 && [
      'Read by ',
      sinks.map((sink, at) => [at > 0 && ', ', link(workerLink('sink', sink), sink.name)]),
    ],
  ];
}

/** @param {Route} route @returns {Page} */
export function topicPage(route) {
  const [name = ''] = route.args;
  /** @type {Feed<TopicDetail>} */
  const feed = new Feed(() => get('topics/describe', { name }), 3000, route.signal);
  /** @type {Table<TopicDetail['partitions'][number]>} */
  const partitions = new Table('partitions', (each) => `${each.partition}`);
  const browser = new Browser(name, route);
  let tab = route.query.get('tab') === 'details' ? 'details' : '';

  /** @param {TopicDetail} topic */
  const detailsView = (topic) => [
    panel(
      'Partitions',
      partitions.view(topic.partitions, [
        { title: 'Partition', class: 'number', cell: (each) => each.partition },
        { title: 'Leader', cell: leaderView },
        { title: 'Replicas', cell: (each) => each.replicas.join(', ') },
        { title: 'In sync', cell: inSyncView },
        figures('First offset', (each) => each.first_offset),
        figures('End offset', (each) => each.end_offset),
      ]),
    ),
    h(
      'div.charts',
      topic.table &&
        panel(
          'Columns',
          h(
            'dl',
            topic.table.columns.map((column) => [
              h('dt', nameView(column.name)),
              h('dd', column.type, column.key && h('span.muted', ' key')),
            ]),
          ),
        ),
      panel(
        'Settings',
        Object.keys(topic.settings).length === 0
          ? h('p.blank', 'It has the cluster’s defaults.')
          : h(
              'dl',
              Object.entries(topic.settings).map(([key, value]) => [h('dt', key), h('dd', value)]),
            ),
      ),
    ),
  ];
  /** @param {string} id @param {string} label */
  const tabButton = (id, label) =>
    h('button', { 'aria-pressed': tab === id, onclick: () => remember({ tab: (tab = id) }) }, label);

  const view = () => [
    heading(name, {
      trail: ['#/topics', 'Topics'],
      below: feed.data && feed.error?.status !== 400 ? factsOf(feed.data) : undefined,
      tools: feed.data && h('div.tabs', tabButton('', 'Records'), tabButton('details', 'Details')),
    }),
    // What a deleted topic held is not kept in view as if it were only late.
    feed.error?.status === 400
      ? notice('bad', feed.error)
      : loaded(feed, (topic) => [
          staleNotice(topic.partitions.some((each) => each.stale)),
          tab ? detailsView(topic) : browser.view(topic),
        ]),
  ];
  return { title: name, view };
}
