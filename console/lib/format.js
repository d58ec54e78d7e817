/** @typedef {number | null | undefined} Maybe */

/** Stands for a figure that is not known, which is never shown as zero. */
export const UNKNOWN = '–';

const WHOLE = new Intl.NumberFormat('en');
const SHORT = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });
const SMALL = new Intl.NumberFormat('en', { maximumSignificantDigits: 2 });

/** @param {(value: number) => string} format @returns {(value: Maybe) => string} */
const known = (format) => (value) => (value === null || value === undefined ? UNKNOWN : format(value));

export const count = known((value) => WHOLE.format(value));
export const short = known((value) => (value < 10 ? SMALL : SHORT).format(value));
export const rate = known((value) => `${short(value)}/s`);

export const bytes = known((value) => {
  const units = ['B', 'kB', 'MB', 'GB', 'TB'];
  const power = Math.min(Math.floor(Math.log2(Math.max(value, 1)) / 10), units.length - 1);
  const scaled = value / 1024 ** power;
  return `${scaled < 10 ? SMALL.format(scaled) : Math.round(scaled)} ${units[power]}`;
});

export const duration = known((seconds) => {
  if (seconds > 0 && seconds < 1) return `${Math.max(Math.floor(seconds * 1000), 1)} ms`;
  if (seconds < 10) return `${SMALL.format(seconds)} s`;
  if (seconds < 120) return `${Math.round(seconds)} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return seconds < 172_800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86_400)} days`;
});

/** @param {number} amount @param {string} noun */
export const plural = (amount, noun) => `${count(amount)} ${noun}${amount === 1 ? '' : 's'}`;

/** @param {number} ms */
const utcOffsetMs = (ms) => -new Date(ms).getTimezoneOffset() * 60_000;

/**
 * The offset from UTC, as in -04:00, if the clocks show this time twice because they are put back. Else nothing.
 * @param {number} ms
 */
function offsetIfRepeated(ms) {
  const own = utcOffsetMs(ms);
  const nearby = [utcOffsetMs(ms - 86_400_000), utcOffsetMs(ms + 86_400_000)];
  if (!nearby.some((other) => other !== own && utcOffsetMs(ms + own - other) === other)) return '';
  return `${own < 0 ? '-' : '+'}${new Date(Math.abs(own)).toISOString().slice(11, 16)}`;
}

/** @param {number} ms @param {boolean} withMillis */
function localTime(ms, withMillis) {
  const local = new Date(ms + utcOffsetMs(ms));
  if (Number.isNaN(local.getTime())) return String(ms);
  const text = local.toISOString().slice(0, withMillis ? -1 : -5);
  return text.replace('T', ' ') + offsetIfRepeated(ms);
}

/**
 * The local date and time, which every field and command that takes a time reads back.
 * @param {number} ms
 */
export const moment = (ms) => localTime(ms, false);

/**
 * The same with its milliseconds, if it has any.
 * @param {number} ms
 */
export const exactMoment = (ms) => localTime(ms, ms % 1000 !== 0);

/**
 * The local time, with its date unless that is today.
 * @param {number} ms
 */
export function clock(ms) {
  const text = moment(ms);
  return text.startsWith(moment(Date.now()).slice(0, 10)) ? text.slice(11) : text;
}

/** @param {number} ms */
export const ago = (ms) =>
  Date.now() - ms < 2000 ? 'just now' : `${duration(Math.round((Date.now() - ms) / 1000))} ago`;

/** @param {string} text @param {number} most */
export const clip = (text, most) => (text.length > most ? `${text.slice(0, most)}…` : text);

/**
 * Capitalises a message, unless its first word looks like a name.
 * @param {string} text
 */
export const sentence = (text) => text.replace(/^[a-z](?=[a-z]* )/, (letter) => letter.toUpperCase());

/**
 * The total of those that are known, if any is.
 * @param {Maybe[]} values
 */
export function sum(values) {
  const present = values.filter((value) => typeof value === 'number');
  return present.length > 0 ? present.reduce((total, value) => total + value) : null;
}

/** @param {Maybe[]} values */
export function greatest(values) {
  const present = values.filter((value) => typeof value === 'number');
  return present.length > 0 ? present.reduce((most, value) => Math.max(most, value)) : null;
}
