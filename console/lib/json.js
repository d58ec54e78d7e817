// JSON.parse rounds a bigint, reorders members whose names are numbers, and drops one that comes twice. This keeps them
// all as they were written.

export class Digits {
  /** @param {string} text */
  constructor(text) {
    this.text = text;
  }
}

/**
 * An object. Looking up a name that comes twice gives its last value, as most parsers do.
 * @extends {Map<string, Exact>}
 */
export class Members extends Map {
  /** @type {[string, Exact][]} */
  written = [];

  /** @param {string} name @param {Exact} value */
  add(name, value) {
    this.written.push([name, value]);
    this.set(name, value);
  }
}

/**
 * @typedef {string | boolean | null | Digits | List | Members} Exact
 * @typedef {Exact[]} List
 */

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[[\]{}]|[^\s,:[\]{}]+/g;
const MAX_DEPTH = 200;

/** @param {string} text @returns {Exact | undefined} Undefined if it is not JSON, or is nested too deep. */
export function parseExact(text) {
  let at = 0;
  /** @param {string[]} tokens @param {number} depth @returns {Exact} */
  const value = (tokens, depth) => {
    if (depth > MAX_DEPTH) throw new RangeError('too deep');
    const token = tokens[at++] ?? '';
    if (token !== '[' && token !== '{') return /^[-\d]/.test(token) ? new Digits(token) : JSON.parse(token);
    /** @type {List | Members} */
    const inner = token === '[' ? [] : new Members();
    while (tokens[at] !== ']' && tokens[at] !== '}') {
      if (Array.isArray(inner)) inner.push(value(tokens, depth + 1));
      else inner.add(JSON.parse(tokens[at++] ?? ''), value(tokens, depth + 1));
    }
    ++at;
    return inner;
  };
  try {
    JSON.parse(text);
    return value(text.match(TOKEN) ?? [], 0);
  } catch {
    return undefined;
  }
}

/** @param {Exact} value @param {string} [margin] If given, members go on lines of their own. @returns {string} */
export function printExact(value, margin) {
  if (value instanceof Digits) return value.text;
  if (typeof value !== 'object' || value === null) return JSON.stringify(value);
  const deeper = margin === undefined ? undefined : `${margin}  `;
  const items = Array.isArray(value)
    ? value.map((item) => printExact(item, deeper))
    : value.written.map(([name, item]) => `${JSON.stringify(name)}: ${printExact(item, deeper)}`);
  const inside = deeper && items.length > 0 ? `\n${deeper}${items.join(`,\n${deeper}`)}\n${margin}` : items.join(', ');
  return Array.isArray(value) ? `[${inside}]` : `{${inside}}`;
}

/** @param {Exact | undefined} value @param {string} name */
export const member = (value, name) => (value instanceof Map ? value.get(name) : undefined);
