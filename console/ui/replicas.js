// How the leaders and replicas of partitions are shown, wherever they are. What is stale is shown as unknown.

import { h } from '../lib/dom.js';
import { cluster } from '../lib/feed.js';
import { count, plural, sum } from '../lib/format.js';
import { badge, notice } from './parts.js';

/**
 * @import { Partition, Topic, TopicDetail } from '../lib/types.js'
 * @typedef {Pick<Topic, 'stale' | 'offline' | 'under_replicated'>} Replication
 */

/** @param {Partition[]} partitions @returns {Replication} */
export const replicationOf = (partitions) => ({
  stale: partitions.some(({ stale }) => stale),
  offline: partitions.filter(({ leader }) => leader === null).length,
  under_replicated: partitions.filter(({ in_sync, replicas }) => in_sync.length < replicas.length).length,
});

/**
 * Sorts topics by their need for attention.
 * @param {Replication} replication
 */
export const replicationGravity = ({ stale, offline, under_replicated: thin }) => (stale ? 1e6 : offline * 2e6 + thin);

/** @param {Replication} replication */
export function replicationBadge({ stale, offline, under_replicated: thin }) {
  if (stale) return badge('warn', 'unknown');
  if (offline > 0) return badge('bad', `${count(offline)} without a leader`);
  return thin > 0 ? badge('warn', `${count(thin)} under-replicated`) : badge('good', 'in sync');
}

/** @param {Partition} partition */
export const leaderView = ({ stale, leader }) =>
  stale ? h('span.muted', 'unknown') : (leader ?? badge('bad', 'none'));

/** @param {Partition} partition */
export function inSyncView({ stale, in_sync, replicas }) {
  if (stale) return h('span.muted', 'unknown');
  return in_sync.length < replicas.length ? badge('warn', in_sync.join(', ') || 'none') : in_sync.join(', ');
}

/**
 * Says why a page shows replicas as unknown, if it does.
 * @param {boolean} stale
 */
export function staleNotice(stale) {
  const cause = cluster.data?.stale
    ? 'this node hears no controller leader'
    : 'a partition’s last known leader does not answer';
  return stale && notice('warn', { message: `${cause}, so who leads and which replicas are in sync is unknown` });
}

/** @param {TopicDetail['partitions']} partitions */
export function recordsText(partitions) {
  const sizes = partitions.map(({ first_offset: first, end_offset: end }) =>
    first === null || end === null ? null : end - first,
  );
  const [records, all] = [sum(sizes), plural(partitions.length, 'partition')];
  if (records === null) return `An unknown number of records in ${all}`;
  return `${sizes.includes(null) ? 'At least ' : ''}${plural(records, 'record')} in ${all}`;
}
