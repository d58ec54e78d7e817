import { contentOf } from './bytes.js';
import { member, parseExact, printExact } from './json.js';

/**
 * @import { Exact } from './json.js'
 * @import { Change } from './types.js'
 */

/** @type {Map<Exact | undefined, Change['op']>} */
const OPS = new Map([
  ['c', 'insert'],
  ['u', 'update'],
  ['d', 'delete'],
  ['r', 'read'],
  ['t', 'truncate'],
]);

/** @param {Exact | undefined} value */
function cellOf(value) {
  if (value === undefined || value === null) return value;
  return contentOf(typeof value === 'string' ? value : printExact(value));
}

/**
 * Reads the event that a dead letter holds, in Waltide's format or Debezium's. A topic's records come decoded from the
 * node, since their JSON cannot tell that they are events.
 * @param {Exact | undefined} value
 * @param {string} [supplement] Has the values that Debezium's format encodes or leaves out, and {} for one not known.
 * @returns {Change | undefined}
 */
export function changeOf(value, supplement) {
  const event = member(value, 'schema') === undefined ? value : member(value, 'payload');
  const op = OPS.get(member(event, 'op'));
  if (!op) return undefined;
  const exact = supplement ? parseExact(supplement) : undefined;
  /** @param {'before' | 'after'} side @param {string} name */
  const valueIn = (side, name) => {
    const supplied = member(member(exact, side), name);
    if (supplied instanceof Map) return undefined;
    return cellOf(supplied === undefined ? member(member(event, side), name) : supplied);
  };
  const rows = [event, exact].flatMap((each) => [member(each, 'after'), member(each, 'before')]);
  const unchanged = member(event, 'unchanged');
  const names = new Set([
    ...rows.flatMap((row) => (row instanceof Map ? [...row.keys()] : [])),
    ...(Array.isArray(unchanged) ? unchanged.map(String) : []),
  ]);
  const columns = [...names].map((name) => {
    const [before, after] = [valueIn('before', name), valueIn('after', name)];
    const changed = before !== undefined && after !== undefined && before?.text !== after?.text;
    return { name, before, after, changed };
  });
  const id = member(exact ?? event, 'id');
  return { op, id: typeof id === 'string' ? id : '', columns };
}
