import { get } from '../lib/api.js';
import { h, valueOf } from '../lib/dom.js';
import { Feed } from '../lib/feed.js';
import { UNKNOWN, moment, sentence } from '../lib/format.js';
import { remember } from '../lib/links.js';
import { mayAdminister } from '../lib/session.js';
import { icon } from '../ui/icons.js';
import { badge, button, empty, heading, loaded, notice, prose } from '../ui/parts.js';

/**
 * @import { Route, Tone } from '../lib/types.js'
 * @import { AuditEntry, AuditPage } from '../lib/types/access.js'
 * @import { Page } from '../ui/parts.js'
 */

const PAGE_ENTRIES = 50;
const TYPING_PAUSE_MS = 250;
/** A search may read the whole log, so it is repeated less often. */
const REFRESH_MS = { newest: 2000, search: 30_000 };

/** @type {Record<AuditEntry['outcome'], Tone>} */
const TONES = { done: 'good', refused: 'warn', failed: 'bad', unknown: 'warn' };
const COLUMNS = ['Time', 'Who', 'Action', 'Outcome', 'Details'];

/**
 * One request searches only so far, so this asks until the page is full or the log ends.
 * @param {string} filter @param {string | undefined} cursor @param {AbortSignal} signal
 */
async function loadPage(filter, cursor, signal) {
  /** @type {AuditPage} */
  const page = { entries: [], next: cursor ?? null, warnings: [] };
  do {
    const limit = String(PAGE_ENTRIES - page.entries.length);
    /** @type {AuditPage} */
    const part = await get('audit', { filter, limit, ...(page.next && { cursor: page.next }) });
    page.entries.push(...part.entries);
    page.warnings = [...new Set([...page.warnings, ...part.warnings])];
    page.next = part.next;
  } while (page.next && page.entries.length < PAGE_ENTRIES && !signal.aborted);
  return page;
}

/** @param {unknown} value */
const isSomething = (value) => value !== null && value !== '' && !(Array.isArray(value) && value.length === 0);

/** @param {string} key */
const nameOf = (key) => key.replace(/_ms$/, '').replaceAll('_', ' ');

/** @param {string} key @param {unknown} value @returns {string} */
function textOf(key, value) {
  if (typeof value === 'boolean') return value ? 'yes' : 'no';
  if (typeof value === 'number' && value > 0 && key.endsWith('_ms')) return moment(value);
  if (typeof value !== 'object' || value === null) return String(value);
  if (Array.isArray(value)) return value.map((item) => textOf('', item)).join(', ');
  if ('text' in value) return String(value.text);
  return Object.entries(value)
    .filter(([, member]) => isSomething(member))
    .map(([name, member]) => `${nameOf(name)}: ${textOf(name, member)}`)
    .join(', ');
}

/** @param {[string, unknown]} detail */
function detailView([key, value]) {
  const isList = Array.isArray(value) && typeof value[0] === 'object';
  return [
    h('p', h('span.muted', `${nameOf(key)}: `), !isList && textOf(key, value)),
    isList &&
      h(
        'ul',
        value.map((item) => h('li', textOf('', item))),
      ),
  ];
}

/** @param {AuditEntry} entry */
function entryView(entry) {
  const origin = [entry.host, entry.forwarded_for && `for ${entry.forwarded_for}`].filter(Boolean).join(' ');
  return h(
    'tr',
    { key: entry.id },
    h('td', h('time', moment(entry.time_ms)), h('small', `on node ${entry.node}`)),
    h('td', h('b', entry.user ?? UNKNOWN), origin && h('small', `from ${origin}`)),
    h('td', h('b', entry.action), entry.subject && h('div', entry.subject)),
    h('td', badge(TONES[entry.outcome], entry.outcome), entry.waiting && h('small', 'only on this node so far')),
    h(
      'td',
      entry.outcome === 'unknown' && h('p', 'The node stopped before it had answered.'),
      entry.error && h('p', prose(sentence(entry.error))),
      Object.entries(entry.details)
        .filter(([key, value]) => isSomething(value) && !(`${key}_ms` in entry.details))
        .map(detailView),
    ),
  );
}

/** @param {AuditEntry[]} entries */
const tableView = (entries) =>
  h(
    'table.audit',
    { 'aria-label': 'entries' },
    h(
      'thead',
      h(
        'tr',
        COLUMNS.map((title) => h('th', { scope: 'col' }, title)),
      ),
    ),
    h('tbody', entries.map(entryView)),
  );

/** @param {Route} route @returns {Page} */
export function auditPage({ query, signal }) {
  const title = 'Audit log';
  if (!mayAdminister()) {
    return { title, view: () => [heading(title), empty('audit', 'Only an admin may see who did what')] };
  }
  let filter = query.get('filter') ?? '';
  let typed = filter;
  let typing = 0;
  /**
   * Where each of the older pages starts, up to the one that is shown.
   * @type {string[]}
   */
  let cursors = [];
  let leaving = new AbortController();
  const open = () => {
    leaving.abort();
    leaving = new AbortController();
    const [words, cursor, ended] = [filter, cursors.at(-1), AbortSignal.any([signal, leaving.signal])];
    return new Feed(() => loadPage(words, cursor, ended), REFRESH_MS[words || cursor ? 'search' : 'newest'], ended);
  };
  let feed = open();
  /** @param {string[]} to */
  const turn = (to) => {
    cursors = to;
    feed = open();
  };
  const search = () => {
    if (signal.aborted) return;
    filter = typed.trim();
    remember({ filter });
    turn([]);
  };
  /** @param {Event} event */
  const oninput = (event) => {
    typed = valueOf(event);
    clearTimeout(typing);
    typing = setTimeout(search, TYPING_PAUSE_MS);
  };
  const nothing = () => {
    if (cursors.length > 0) return empty('audit', 'No older entries');
    if (filter) return empty('search', `No entries match “${filter}”`);
    return empty('audit', 'Nothing has been recorded yet', 'Each request that changes something will be listed here.');
  };
  const pagerView = () => {
    const next = feed.data?.next;
    return (
      (next || cursors.length > 0) &&
      h(
        'footer',
        h('span', `Page ${cursors.length + 1}`),
        button('Newer', () => turn(cursors.slice(0, -1)), { 'aria-disabled': cursors.length === 0 }),
        button('Older', () => next && turn([...cursors, next]), { 'aria-disabled': !next }),
      )
    );
  };
  const view = () => [
    heading(title, { below: ['Who changed what, or tried to, on any node'] }),
    feed.data?.warnings.map((message) => notice('warn', { message })),
    h(
      'div.panel',
      h(
        'div.toolbar',
        h(
          'label.search',
          icon('search'),
          h('input', {
            type: 'search',
            placeholder: 'Words, or user:ann outcome:refused',
            'aria-label': 'Filter entries',
            value: typed,
            oninput,
          }),
        ),
      ),
      loaded(feed, ({ entries }) => (entries.length > 0 ? tableView(entries) : nothing())),
      pagerView(),
    ),
  ];
  return { title, view };
}
