import { h } from '../lib/dom.js';
import { UNKNOWN, clock } from '../lib/format.js';
import { placeOf } from '../lib/selection.js';
import { brief, briefText, remark } from './content.js';
import { opBadge } from './record.js';

/** @import { Bytes, Change, KafkaRecord } from '../lib/types.js' */

const BRIEF_COLUMNS = 6;
const BRIEF_CHARACTERS = 60;

/** @param {Bytes | null | undefined} value */
function briefCell(value) {
  return value ? briefText(value.text ?? '', BRIEF_CHARACTERS) : remark(value === null ? 'NULL' : 'not known');
}

/**
 * An event's key, and the columns that it changed or else its first few.
 * @param {Change} change
 */
function summaryOf({ op, columns }) {
  if (op === 'truncate') return { key: '', text: remark('every row was removed') };
  const side = op === 'delete' ? 'before' : 'after';
  const changed = columns.filter((column) => column.changed);
  const listed = changed.length > 0 ? changed : columns.filter((column) => !column.key && column[side] !== undefined);
  return {
    key: columns.filter((column) => column.key).map((column, at) => [at > 0 && ', ', briefCell(column[side])]),
    text: listed
      .slice(0, BRIEF_COLUMNS)
      .map((column) =>
        h(
          'span.pair',
          h('bdi.name', column.name),
          ' ',
          column.changed && [briefCell(column.before), ' → '],
          briefCell(column[side]),
          ' ',
        ),
      ),
  };
}

/** @param {KafkaRecord} record */
const timeOf = (record) => (record.timestamp_ms === null ? UNKNOWN : clock(record.timestamp_ms));

/**
 * A row for each record.
 * @param {KafkaRecord[]} records
 * @param {string} current The place of the one that is open.
 * @param {(record: KafkaRecord) => void} pick
 */
export function recordList(records, current, pick) {
  const events = records.some((record) => record.change);
  const focusable = records.find((record) => placeOf(record) === current) ?? records[0];
  /** A time or an offset that was cut would name another. @param {(record: KafkaRecord) => string} text */
  const fitting = (text) => ({ '--digits': `${Math.max(...records.map((record) => text(record).length), 6)}ch` });
  /** @param {KafkaRecord} record */
  const rowView = (record) => {
    const place = placeOf(record);
    const { key, text } = record.change
      ? summaryOf(record.change)
      : { key: brief(record.avro?.key?.json ?? record.key), text: brief(record.avro?.value?.json ?? record.value) };
    return h(
      'tr',
      {
        key: place,
        tabindex: record === focusable ? 0 : -1,
        'aria-current': place === current,
        onclick: () => pick(record),
      },
      h('td.when', timeOf(record)),
      h('td.place', { title: `Partition ${record.partition}` }, h('span.muted', `${record.partition}:`), record.offset),
      events && h('td.what', opBadge(record.change)),
      h('td.key', key),
      h('td.text', text),
    );
  };
  return h(
    'table',
    { 'aria-label': 'records' },
    h(
      'thead',
      h(
        'tr',
        h('th.when', { style: fitting(timeOf) }, 'Time'),
        h('th.place', { style: fitting(placeOf) }, 'Offset'),
        events && h('th.what', 'Change'),
        h('th.key', 'Key'),
        h('th', events ? 'Columns' : 'Value'),
      ),
    ),
    h('tbody', records.map(rowView)),
  );
}
