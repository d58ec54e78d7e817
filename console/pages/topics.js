import { h } from '../lib/dom.js';
import { topicFeed } from '../lib/feed.js';
import { plural, rate } from '../lib/format.js';
import { remember, topicLink } from '../lib/links.js';
import { empty, heading, link, loaded, total } from '../ui/parts.js';
import { replicationBadge, replicationGravity, staleNotice } from '../ui/replicas.js';
import { Table, figures } from '../ui/table.js';

/**
 * @import { RatedTopic } from '../lib/feed.js'
 * @import { Route } from '../lib/types.js'
 * @import { Page } from '../ui/parts.js'
 */

/** @param {Route} route @returns {Page} */
export function topicsPage({ query, signal }) {
  const feed = topicFeed(signal);
  /** @type {Table<RatedTopic>} */
  const table = new Table('topics', (topic) => topic.name, { sortedBy: 'Topic', main: true });
  let internal = query.has('internal');
  const switchInternal = () => {
    internal = !internal;
    remember({ internal: internal ? 'yes' : '' });
  };
  const view = () => {
    const all = [...(feed.data?.values() ?? [])];
    const shown = all.filter((topic) => internal || !topic.internal);
    return [
      heading('Topics', {
        beside: feed.data && h('span.muted', plural(shown.length, 'topic')),
        tools: h(
          'label.check',
          h('input', { type: 'checkbox', checked: internal, oninput: switchInternal }),
          'Show internal topics',
        ),
      }),
      staleNotice(shown.some((topic) => topic.stale)),
      loaded(feed, () =>
        h(
          'div.panel',
          shown.length === 0
            ? empty(
                'topic',
                'No topics yet',
                'A source makes one for each of its tables, and `waltide topic create NAME` makes a plain one.',
              )
            : table.view(shown, [
                {
                  title: 'Topic',
                  order: (topic) => topic.name,
                  cell: (topic) => link(topicLink(topic.name), topic.name),
                },
                { title: 'Health', order: replicationGravity, cell: replicationBadge },
                figures('Rate', (topic) => topic.rate, rate),
                {
                  title: 'Records',
                  class: 'number',
                  order: (topic) => topic.records_at_least,
                  cell: (topic) => total(topic.records_at_least, topic.records === null),
                },
                figures('Partitions', (topic) => topic.partitions),
                figures('Replicas', (topic) => topic.replicas),
              ]),
        ),
      ),
    ];
  };
  return { title: 'Topics', view };
}
