import { get } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { Feed, cluster as clusterFeed } from '../lib/feed.js';
import { count, plural } from '../lib/format.js';
import { topicLink } from '../lib/links.js';
import { badge, figure, heading, link, loaded, notice, panel } from '../ui/parts.js';
import { replicationBadge, replicationGravity, replicationOf, staleNotice } from '../ui/replicas.js';
import { Table } from '../ui/table.js';

/**
 * @import { Cluster, ClusterNode, Partition, PartitionMap, Route, Tone } from '../lib/types.js'
 * @import { Page } from '../ui/parts.js'
 * @typedef {PartitionMap['topics'][number]} MappedTopic
 */

/** Of one topic on one broker. Those in trouble come first. */
const MAX_CHIPS = 24;

/** @type {Record<string, Tone>} */
const NODE_TONES = { live: 'good', fenced: 'bad', silent: 'bad', stopped: 'warn', unknown: 'warn' };

/** @param {ClusterNode} node */
const isBroker = (node) => node.roles.includes('broker') && node.state !== 'decommissioned';

/** @param {Cluster} cluster */
function staleFiguresView({ nodes, voters, partitions }) {
  return h(
    'div.figures',
    figure('Brokers', 'Unknown', `how many of ${nodes.filter(isBroker).length} are live`, 'warn'),
    figure('Controller quorum', 'No leader', `voters ${voters.join(', ')}`, 'bad'),
    figure('Under-replicated', 'Unknown', `of ${plural(partitions.total, 'partition')}`, 'warn'),
    figure('Without a leader', 'Unknown', 'nothing fails over meanwhile', 'warn'),
  );
}

/** @param {Cluster} cluster */
function figuresView({ nodes, leader, term, voters, partitions }) {
  const brokers = nodes.filter(isBroker);
  const live = brokers.filter((node) => node.state === 'live').length;
  const liveVoters = nodes.filter((node) => voters.includes(node.id) && node.state === 'live').length;
  const { total, offline, under_replicated: thin, below_minimum: below, moving } = partitions;
  return h(
    'div.figures',
    figure('Brokers', `${live} of ${brokers.length}`, 'are live', live < brokers.length ? 'warn' : undefined),
    figure(
      'Controller quorum',
      `${liveVoters} of ${voters.length}`,
      `node ${leader} leads, in term ${term}`,
      liveVoters < voters.length ? 'warn' : undefined,
    ),
    figure(
      'Under-replicated',
      count(thin),
      `of ${plural(total, 'partition')}${moving > 0 ? `, ${count(moving)} moving` : ''}`,
      thin > 0 ? 'warn' : undefined,
    ),
    figure(
      'Without a leader',
      count(offline),
      `${count(below)} below their minimum in sync`,
      offline + below > 0 ? 'bad' : undefined,
    ),
  );
}

/** @param {ClusterNode} node @param {Cluster} cluster */
function nodeCard(node, cluster) {
  const { stale } = cluster;
  const state = stale && node.state !== 'decommissioned' ? 'unknown' : node.state;
  const tone = NODE_TONES[state] ?? 'idle';
  return h(
    'div.node',
    { key: node.id, class: tone, role: 'group', 'aria-label': `Node ${node.id}` },
    h(
      'div.name',
      h('b', `Node ${node.id}`),
      node.id === cluster.node_id && h('span.muted', 'this one'),
      badge(tone, node.draining ? `${state}, draining` : state),
    ),
    h(
      'dl',
      node.address && [h('dt', 'Broker'), h('dd', node.address)],
      h('dt', 'Controller'),
      h('dd', node.quorum === 'leader' ? h('b', 'leader') : (node.quorum ?? 'no')),
      node.address && [
        h('dt', 'Leads'),
        h('dd', stale ? 'unknown' : plural(node.leaders, 'partition')),
        h('dt', 'In sync'),
        h('dd', `${stale ? 'unknown,' : count(node.in_sync)} of ${plural(node.replicas, 'replica')}`),
      ],
    ),
  );
}

/** @param {Cluster} cluster */
function racksView(cluster) {
  const racks = [...new Set(cluster.nodes.map((node) => node.rack))].sort();
  return panel(
    'Nodes',
    h(
      'div.racks',
      racks.map((rack) =>
        h(
          'div.rack',
          { key: rack ?? '' },
          racks.some((each) => each !== null) && h('h3', rack === null ? 'No rack' : `Rack ${rack}`),
          h(
            'div',
            cluster.nodes.filter((node) => node.rack === rack).map((node) => nodeCard(node, cluster)),
          ),
        ),
      ),
    ),
  );
}

/** @param {Partition} partition @param {number} broker */
function roleOf({ stale, leader, in_sync }, broker) {
  if (stale) return 'unknown';
  if (leader === null) return 'offline';
  if (leader === broker) return 'leader';
  return in_sync.includes(broker) ? 'follower' : 'out of sync';
}

/** @param {string} role */
const chipClass = (role) => `is-${role.replaceAll(' ', '-')}`;

/** @param {MappedTopic} topic @param {number} broker */
function chipsView(topic, broker) {
  const held = topic.partitions
    .filter((partition) => partition.replicas.includes(broker))
    .map((partition) => ({ number: partition.partition, role: roleOf(partition, broker) }));
  /** @param {{ role: string }} chip */
  const sound = ({ role }) => Number(role === 'leader' || role === 'follower');
  if (held.length === 0) return null;
  if (held.length > MAX_CHIPS) held.sort((one, other) => sound(one) - sound(other));
  return h(
    'div.chips',
    held.slice(0, MAX_CHIPS).map(({ number, role }) => {
      const label = `Partition ${number}: ${role}`;
      return h('span.chip', { class: chipClass(role), role: 'img', 'aria-label': label, title: label }, number);
    }),
    held.length > MAX_CHIPS && h('span.muted', `+${count(held.length - MAX_CHIPS)}`),
  );
}

/** @param {Route} route @returns {Page} */
export function clusterPage({ signal }) {
  /** @type {Feed<PartitionMap>} */
  const map = new Feed(() => get('partitions'), 2000, signal);
  /** @type {Table<MappedTopic>} */
  const table = new Table('topics', (topic) => topic.name, { sortedBy: 'Health', main: true });

  /** @param {PartitionMap} layout */
  const mapView = ({ brokers, topics }) => {
    // A broker that is down is not listed, but its replicas are.
    const ids = new Set([
      ...brokers.map(({ id }) => id),
      ...topics.flatMap((topic) => topic.partitions.flatMap(({ replicas }) => replicas)),
    ]);
    const internalLast = topics.toSorted(
      (one, other) => Number(one.name.startsWith('_')) - Number(other.name.startsWith('_')),
    );
    return table.view(internalLast, [
      { title: 'Topic', order: (topic) => topic.name, cell: (topic) => link(topicLink(topic.name), topic.name) },
      {
        title: 'Health',
        order: (topic) => replicationGravity(replicationOf(topic.partitions)),
        cell: (topic) => replicationBadge(replicationOf(topic.partitions)),
      },
      ...[...ids]
        .sort((one, other) => one - other)
        .map((id) => ({ title: `Broker ${id}`, cell: (/** @type {MappedTopic} */ topic) => chipsView(topic, id) })),
    ]);
  };
  const legend = h(
    'div.legend',
    ['leader', 'follower', 'out of sync', 'offline', 'unknown'].map((role) =>
      h('span', h('span.chip', { class: chipClass(role) }), role),
    ),
  );

  const view = () => [
    heading('Cluster', { beside: clusterFeed.data?.cluster_id && h('code.muted', clusterFeed.data.cluster_id) }),
    loaded(clusterFeed, (known) =>
      known
        ? [
            known.warnings.map((message) => notice('warn', { message })),
            known.stale ? staleFiguresView(known) : figuresView(known),
            racksView(known),
          ]
        : [
            notice('busy', {
              message: 'this process uses another cluster’s brokers, so it knows nothing of their racks or controllers',
            }),
            h(
              'div.figures',
              map.data?.brokers.map(({ id, address }) => figure('Broker', id, address)),
            ),
          ],
    ),
    !clusterFeed.data?.stale &&
      staleNotice(map.data?.topics.some((topic) => replicationOf(topic.partitions).stale) ?? false),
    panel('Leaders and replicas', loaded(map, mapView), legend),
  ];
  return { title: 'Cluster', view };
}
