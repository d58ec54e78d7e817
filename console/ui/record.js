import { bytesOf } from '../lib/bytes.js';
import { h } from '../lib/dom.js';
import { bytes, exactMoment } from '../lib/format.js';
import { recordLink } from '../lib/links.js';
import { contentView, remark } from './content.js';
import { button, link, nameView, notice } from './parts.js';

/**
 * @import { Child } from '../lib/dom.js'
 * @import { Bytes, Change, ChangedColumn, KafkaRecord } from '../lib/types.js'
 * @import { Mode } from './content.js'
 */

export { contentView };

/** @type {[Mode, string][]} */
export const MODES = [
  ['decoded', 'Decoded'],
  ['raw', 'Raw'],
  ['hex', 'Hex'],
];

/** @param {Change | undefined} change */
export const opBadge = (change) =>
  change && h('span.op', { 'data-op': change.op }, change.op === 'read' ? 'copy' : change.op);

/**
 * The row before and after, side by side.
 * @param {Change} change
 */
export function changeView({ op, columns }) {
  if (op === 'truncate') return h('p.content', 'The table was emptied.');
  /** @param {ChangedColumn} column @param {'before' | 'after'} side */
  const sideView = (column, side) => {
    const value = column[side];
    if (op !== 'update' && (op === 'delete') !== (side === 'before')) return h('td.none');
    // An update leaves out a large value that it did not touch.
    const absent = op === 'update' && side === 'after' ? 'unchanged' : 'not known';
    const shown = value ? contentView(value, 'text', 'cell') : remark(value === null ? 'NULL' : absent);
    return h('td', { class: side }, shown);
  };
  return h(
    'table.diff',
    { 'aria-label': 'Before and after' },
    h('thead', h('tr', h('th', 'Column'), h('th', 'Before'), h('th', 'After'))),
    h(
      'tbody',
      columns.map((column) =>
        h(
          'tr',
          { class: column.changed ? 'changed' : undefined },
          h(
            'th',
            { scope: 'row', title: column.type },
            h('bdi', nameView(column.name)),
            column.key && h('small', ' key'),
            column.changed && h('small', ' changed'),
          ),
          sideView(column, 'before'),
          sideView(column, 'after'),
        ),
      ),
    ),
  );
}

/** @param {Bytes} content @param {string} name */
function download(content, name) {
  const href = URL.createObjectURL(new Blob([bytesOf(content)], { type: 'application/octet-stream' }));
  Object.assign(document.createElement('a'), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

/** @param {string} topic @param {KafkaRecord} record @param {Mode} mode */
function storedView(topic, record, mode) {
  /** @param {'key' | 'value'} part @param {string} title */
  const partView = (part, title) => {
    const content = record[part];
    const avro = mode === 'decoded' ? record.avro?.[part] : undefined;
    const file = `${topic}-${record.partition}-${record.offset}.${part}`;
    const save = content && content.bytes > 0 && !content.cut && (() => download(content, file));
    return h(
      'div.part',
      { role: 'group', 'aria-label': title },
      h(
        'header',
        h('h3', title),
        content && h('span.muted', bytes(content.bytes)),
        avro?.json && h('span.muted', `Avro schema ${avro.schema_id}`),
        save && h('button.link', { onclick: save }, 'Download'),
      ),
      contentView(avro?.json ?? content, mode),
      avro?.error && h('p.cut', remark(`not read as Avro: ${avro.error}`)),
    );
  };
  const unshown = record.header_count - record.headers.length;
  const headers = record.headers.map(({ name, value }) => [
    h('dt', contentView(name, 'raw', 'bare')),
    h('dd', contentView(value, mode, 'bare')),
  ]);
  return [
    partView('key', 'Key'),
    partView('value', 'Value'),
    headers.length > 0 &&
      h(
        'div.part',
        { role: 'group', 'aria-label': 'Headers' },
        h('header', h('h3', 'Headers')),
        h('dl', headers),
        unshown > 0 && h('p.cut', remark(`and ${unshown} more`)),
      ),
  ];
}

/** @param {KafkaRecord} record */
const isCut = ({ key, value, headers, header_count, change, avro }) =>
  header_count > headers.length ||
  [
    key,
    value,
    avro?.key?.json,
    avro?.value?.json,
    ...headers.flatMap((header) => [header.name, header.value]),
    ...(change?.columns.flatMap((column) => [column.before, column.after]) ?? []),
  ].some((content) => content?.cut);

/**
 * @param {string} topic
 * @param {KafkaRecord} record
 * @param {{ mode: Mode, setMode: (mode: Mode) => void, loading: boolean, loadWhole: () => void }} controls
 * @returns {Child}
 */
export function recordView(topic, record, { mode, setMode, loading, loadWhole }) {
  const { change, change_error: unreadable } = record;
  const stored = storedView(topic, record, mode);
  const tabs = MODES.map(([id, label]) =>
    h('button', { 'aria-pressed': id === mode, onclick: () => setMode(id) }, label),
  );
  return [
    h(
      'header',
      opBadge(change),
      h(
        'div',
        h(
          'h2',
          link(
            recordLink(topic, record.partition, record.offset),
            `Partition ${record.partition}, offset ${record.offset}`,
          ),
        ),
        record.timestamp_ms !== null && h('time.muted', exactMoment(record.timestamp_ms)),
      ),
      h('div.tabs', { role: 'group', 'aria-label': 'View' }, tabs),
    ),
    unreadable && notice('warn', { message: `this event cannot be decoded: ${unreadable}` }),
    isCut(record) &&
      notice(
        'busy',
        { message: 'this record is large, so its long parts are cut' },
        { action: button(loading ? 'Loading…' : 'Load it whole', loadWhole, { 'aria-disabled': loading }) },
      ),
    change && mode === 'decoded'
      ? [changeView(change), h('details', h('summary', 'Its key, value and headers'), stored)]
      : stored,
  ];
}
