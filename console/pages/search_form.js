import { h, valueOf } from '../lib/dom.js';
import { icon } from '../ui/icons.js';

/**
 * @import { Child } from '../lib/dom.js'
 * @import { TopicDetail } from '../lib/types.js'
 * @typedef {{ seek: string, at: string, partition: string, where: string }} Search
 */

const SEEKS = [
  ['', 'Newest'],
  ['start', 'Oldest'],
  ['offset', 'From offset'],
  ['time', 'From time'],
];

/** @param {URLSearchParams} query @returns {Search} */
export const searchIn = (query) => ({
  seek: SEEKS.find(([seek]) => seek === query.get('seek'))?.[0] ?? '',
  at: query.get('at') ?? '',
  partition: query.get('partition') ?? '',
  where: query.get('where')?.trim() ?? '',
});

/**
 * Moves the partition of an offset such as 0:100 to its own field, where it holds for later pages too.
 * @param {Search} form
 */
export function splitOffset(form) {
  const [, partition, offset] = (form.seek === 'offset' && /^\s*(\d+):(0|[1-9][\d,]*)\s*$/.exec(form.at)) || [];
  if (partition && offset) Object.assign(form, { partition: `${Number(partition)}`, at: offset });
}

/**
 * The fields that choose which of a topic's records are listed. They change `form` as they are edited.
 * @param {TopicDetail} topic @param {Search} form @param {() => void} apply @param {Child} first Goes before them.
 */
export function searchForm(topic, form, apply, first) {
  /** @param {keyof Search} field @param {boolean} atOnce */
  const bind = (field, atOnce) => ({
    value: form[field],
    oninput: (/** @type {Event} */ event) => {
      form[field] = valueOf(event);
      if (field === 'seek') form.at = '';
      // A partition that is picked counts for more than one that was typed before an offset.
      if (field === 'partition' && form.seek === 'offset') form.at = form.at.replace(/^\s*\d+:/, '');
      if (atOnce || (field === 'where' && form.where === '')) apply();
    },
  });
  return h(
    'form.toolbar',
    { onsubmit: apply },
    first,
    h(
      'select',
      { 'aria-label': 'Start at', ...bind('seek', true) },
      SEEKS.map(([value, label]) => h('option', { value }, label)),
    ),
    form.seek === 'offset' &&
      h('input.at', { 'aria-label': 'Offset', placeholder: '1000, or 0:1000', ...bind('at', false) }),
    form.seek === 'time' &&
      h('input.at', { 'aria-label': 'Time', placeholder: '15m, or 2025-03-01 12:00', ...bind('at', false) }),
    h(
      'select',
      { 'aria-label': 'Partition', ...bind('partition', true) },
      h('option', { value: '' }, 'All partitions'),
      topic.partitions.map(({ partition }) => h('option', { value: `${partition}` }, `Partition ${partition}`)),
      Number(form.partition) >= topic.partitions.length &&
        h('option', { value: form.partition }, `No partition ${form.partition}`),
    ),
    h(
      'label.search.rule',
      icon('search'),
      h('input', {
        type: 'search',
        spellcheck: 'false',
        'aria-label': 'Rule',
        placeholder: topic.table
          ? 'Filter by a rule, such as changed(status) and total > 100'
          : 'Filter JSON records by a rule, such as total > 100',
        ...bind('where', false),
      }),
    ),
    h('button.button', 'Apply'),
  );
}
