import { get } from './api.js';

/**
 * Has the node read a time or a duration, so that the console takes just what the commands take. A time that names no
 * zone is in the browser's.
 * @param {string} text
 * @returns {Promise<number>} Unix milliseconds. Throws an ApiError that says what to write instead.
 */
export async function resolveTime(text) {
  /** @type {{ unix_ms: number }} */
  const answer = await get('time', { text, zone: Intl.DateTimeFormat().resolvedOptions().timeZone });
  return answer.unix_ms;
}
