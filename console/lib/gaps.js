import { moment } from './format.js';

/** @import { Gap } from './types.js' */

/**
 * What a hook has missed, with the times in the browser's zone.
 * @param {Gap} gap
 */
export function gapText({ text, from, to }) {
  const start = from ? moment(Date.parse(from)) : 'the start';
  return text.replace(` from ${from ?? 'the start'} to ${to}`, ` from ${start} to ${moment(Date.parse(to))}`);
}
