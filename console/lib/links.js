/** @import { Kind, Worker } from './types.js' */

/** @param {...string} parts */
const link = (...parts) => `#/${parts.map(encodeURIComponent).join('/')}`;

/** @param {Kind} kind @param {Worker} worker */
export const workerLink = (kind, worker) => link(`${kind}s`, worker.pipeline, worker.name);

/** @param {string} name @param {Record<string, string>} [query] */
export const topicLink = (name, query) => link('topics', name) + (query ? `?${new URLSearchParams(query)}` : '');

/**
 * Opens one record, with those after it listed beside it.
 * @param {string} topic @param {number} partition @param {number} offset
 */
export const recordLink = (topic, partition, offset) =>
  topicLink(topic, { partition: `${partition}`, seek: 'offset', at: `${offset}`, record: `${partition}:${offset}` });

/** @param {string} name */
export const groupLink = (name) => link('groups', name);

/**
 * Keeps a page's settings in its address, without opening it anew.
 * @param {Record<string, string>} settings
 */
export function remember(settings) {
  const [path, search] = location.hash.split('?');
  const query = new URLSearchParams(search);
  for (const [name, value] of Object.entries(settings)) {
    if (value) query.set(name, value);
    else query.delete(name);
  }
  history.replaceState(null, '', `${path}?${query}`.replace(/\?$/, ''));
}
