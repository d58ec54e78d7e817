import { get, post } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { Feed } from '../lib/feed.js';
import { count, duration, plural } from '../lib/format.js';
import { topicLink } from '../lib/links.js';
import { mayAdminister } from '../lib/session.js';
import { confirm } from '../ui/dialog.js';
import { badge, button, empty, heading, link, loaded, nameView, notice, total } from '../ui/parts.js';
import { Table, figures } from '../ui/table.js';

/**
 * @import { Route, Tone, Transaction } from '../lib/types.js'
 * @import { Page } from '../ui/parts.js'
 * @import { Column } from '../ui/table.js'
 * @typedef {{ transactions: Transaction[], partial: boolean }} Listing
 */

/** @type {Record<Transaction['state'], Tone>} */
const TONES = { ongoing: 'good', committing: 'busy', aborting: 'busy', hanging: 'bad', unknown: 'warn' };
const MOST_TOPICS = 3;

/** @param {Transaction} transaction */
const nameOf = ({ id, producer_id: producer }) => id ?? `producer ${producer}`;

/** @param {Transaction} transaction */
const topicsOf = ({ partitions }) => [...new Set(partitions.map((each) => each.topic))];

/**
 * Without its coordinator, only the time since a transaction's last write is known.
 * @param {Transaction} transaction
 */
const ageView = ({ id, age_ms: age }) => total(age / 1000, id === null, duration);

/** @param {Transaction} transaction */
function topicsView(transaction) {
  const topics = topicsOf(transaction);
  const links = topics.slice(0, MOST_TOPICS).map((topic, at) => [at > 0 && ', ', link(topicLink(topic), topic)]);
  return h('span', links, topics.length > MOST_TOPICS && ` and ${count(topics.length - MOST_TOPICS)} more`);
}

/** @param {Transaction} transaction @param {Feed<Listing>} feed */
function abort(transaction, feed) {
  const { id, producer_id, started_ms, partitions } = transaction;
  confirm({
    title: `Abort the transaction of ${nameOf(transaction)}?`,
    body: () =>
      h(
        'p',
        `What it has written to ${plural(partitions.length, 'partition')} is discarded, and read_committed consumers go on past it.`,
        id !== null && ' Its producer is fenced, and has to be started again.',
      ),
    verb: () => 'Abort',
    grave: true,
    act: async () => {
      await post('transactions/abort', id === null ? { producer_id } : { id, started_ms }).finally(() =>
        feed.refresh(),
      );
      return `Aborted the transaction of ${nameOf(transaction)}`;
    },
  });
}

/** @param {Feed<Listing>} feed @returns {Column<Transaction>[]} */
function columns(feed) {
  /** @type {Column<Transaction>} */
  const action = {
    title: 'Action',
    cell: (each) =>
      !['committing', 'aborting'].includes(each.state) &&
      button('Abort', () => abort(each, feed), { 'aria-label': `Abort ${nameOf(each)}` }),
  };
  return [
    { title: 'Transaction', order: nameOf, cell: (each) => h('span', nameView(nameOf(each))) },
    { title: 'State', order: (each) => each.state, cell: (each) => badge(TONES[each.state], each.state) },
    { title: 'Topics', cell: topicsView },
    figures('Partitions', (each) => each.partitions.length),
    { title: 'Age', class: 'number', order: (each) => each.age_ms, cell: ageView },
    figures('Timeout', (each) => each.timeout_ms && each.timeout_ms / 1000, duration),
    ...(mayAdminister() ? [action] : []),
  ];
}

/** @param {Listing} listing */
const noticesView = ({ transactions, partial }) => [
  partial &&
    notice('warn', {
      message: 'some may be missing, since a broker does not answer or a partition has no leader',
      fix: 'see the Cluster page',
    }),
  transactions.some((each) => each.state === 'hanging') &&
    notice('bad', {
      message: 'no coordinator knows a hanging transaction, so it holds read_committed consumers back for good',
      fix: 'abort it',
    }),
];

/** @param {Route} route @returns {Page} */
export function transactionsPage({ signal }) {
  /** @type {Feed<Listing>} */
  const feed = new Feed(() => get('transactions'), 2000, signal);
  /** @type {Table<Transaction>} */
  const table = new Table('transactions', (each) => [nameOf(each), ...topicsOf(each)].join(' '), {
    sortedBy: 'Age',
    main: true,
  });
  const view = () => [
    heading('Open transactions'),
    loaded(feed, (listing) => [
      noticesView(listing),
      h(
        'div.panel',
        listing.transactions.length === 0
          ? empty('transaction', 'No transaction is open', 'A Kafka producer that has a `transactional.id` opens them.')
          : table.view(listing.transactions, columns(feed)),
      ),
    ]),
  ];
  return { title: 'Open transactions', view };
}
