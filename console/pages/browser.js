import { h, redraw } from '../lib/dom.js';
import { count, exactMoment } from '../lib/format.js';
import { remember } from '../lib/links.js';
import { Reader } from '../lib/reader.js';
import { Selection, placeOf } from '../lib/selection.js';
import { resolveTime } from '../lib/time.js';
import { button, loading, notice } from '../ui/parts.js';
import { MODES, recordView } from '../ui/record.js';
import { recordList } from '../ui/record_list.js';
import { nothingView, readerNotices, searchProgress, tallyOf } from './reading.js';
import { searchForm, searchIn, splitOffset } from './search_form.js';

/**
 * @import { Side } from '../lib/reader.js'
 * @import { KafkaRecord, Route, TopicDetail } from '../lib/types.js'
 * @import { Mode } from '../ui/content.js'
 * @import { Search } from './search_form.js'
 */

/**
 * How far a key moves through the list.
 * @param {KeyboardEvent} event
 */
function stepOf({ target, key, ctrlKey, metaKey }) {
  if (!(target instanceof Element) || target.closest('input, select, dialog') || ctrlKey || metaKey) return 0;
  const inList = target.closest('.list') !== null;
  if (key === 'k' || (inList && key === 'ArrowUp')) return -1;
  return Number(key === 'j' || (inList && key === 'ArrowDown'));
}

/** A topic's records: a list that can be followed, sought and filtered, and one record in full. */
export class Browser {
  #name;
  /** What the form says. */
  #form;
  /** What the list shows. */
  #search;
  /**
   * The moment that a seek by time has been resolved to.
   * @type {number | undefined}
   */
  #sinceMs;
  #selection;
  #reader;
  /** @type {Mode} */
  #mode;

  /** @param {string} name @param {Route} route */
  constructor(name, { query, signal }) {
    this.#name = name;
    this.#form = searchIn(query);
    splitOffset(this.#form);
    this.#search = { ...this.#form };
    this.#selection = new Selection(name, query.get('record') ?? '');
    this.#mode = MODES.find(([mode]) => mode === query.get('view'))?.[0] ?? 'decoded';
    this.#reader = this.#openReader();
    signal.addEventListener('abort', () => {
      this.#reader.end();
      // An answer that comes late must not write to the address of another page.
      this.#search = { ...this.#search };
    });
    addEventListener('keydown', (event) => this.#step(event), { signal });
  }

  get #newestFirst() {
    return this.#search.seek === '';
  }

  get #listed() {
    return this.#newestFirst ? this.#reader.records.reverse() : this.#reader.records;
  }

  /** The record that is open: the one that was picked, or else the first. */
  get #current() {
    return this.#selection.place ? this.#selection.record : this.#listed[0];
  }

  #openReader() {
    const search = this.#search;
    const reader = new Reader(
      { name: this.#name, where: search.where, partition: search.partition || undefined },
      { side: this.#newestFirst ? 'older' : 'newer', place: () => this.#startOf(search) },
      () => this.#selection.pick(),
    );
    reader.live = this.#newestFirst && !this.#selection.place;
    return reader;
  }

  /** @param {Search} search */
  async #startOf(search) {
    if (search.seek === '') return { from: 'end' };
    if (search.seek === 'start' || search.at.trim() === '') return { from: 'start' };
    if (search.seek === 'offset') return { offset: search.at };
    const time = await resolveTime(search.at);
    if (search === this.#search) {
      // The address has the time in UTC, so that it opens the same records in any zone and on any day.
      const utc = new Date(time).toISOString();
      if (this.#form.at === utc) this.#form.at = exactMoment(time);
      remember({ at: (search.at = utc) });
      this.#sinceMs = time;
    }
    return { time };
  }

  #apply() {
    splitOffset(this.#form);
    this.#form.where = this.#form.where.trim();
    this.#reader.end();
    this.#search = { ...this.#form };
    this.#sinceMs = undefined;
    remember(this.#search);
    this.#selection.pick();
    this.#reader = this.#openReader();
  }

  /**
   * Keeps a record open, whatever the list does next.
   * @param {KafkaRecord | undefined} record
   */
  #pick(record) {
    if (record) this.#selection.pick(record);
    this.#reader.live = false;
  }

  #toggleLive() {
    if (this.#reader.live) {
      this.#pick(this.#current);
    } else if (this.#newestFirst) {
      this.#selection.pick();
      this.#reader.live = true;
      document.querySelector('.list')?.scrollTo(0, 0);
    } else {
      Object.assign(this.#form, { seek: '', at: '' });
      this.#apply();
    }
  }

  /** @param {KeyboardEvent} event */
  #step(event) {
    const [step, records, from] = [stepOf(event), this.#listed, this.#current];
    if (step === 0 || records.length === 0) return;
    event.preventDefault();
    const at = records.findIndex((record) => from && placeOf(record) === placeOf(from));
    this.#pick(records[Math.max(at + step, 0)] ?? from);
    redraw();
    queueMicrotask(() =>
      /** @type {HTMLElement | null} */ (document.querySelector('.list [aria-current=true]'))?.focus(),
    );
  }

  /** @param {Side} side */
  #moreView(side) {
    const reader = this.#reader;
    const beyond = reader.beyond(side);
    if (side === 'older' && beyond === 0) return undefined;
    // The bar stays while the list is live, so that picking a record does not move the rows.
    if (side === 'newer' && reader.live) return h('div.more', { key: side }, h('span', 'Following the topic’s end'));
    const more = () => {
      this.#pick(this.#current);
      reader.extend(side);
    };
    return h(
      'div.more',
      { key: side },
      button(`${this.#search.where ? 'Search' : 'Load'} ${side} records`, more, {
        'aria-disabled': reader.extending !== undefined,
      }),
      h('span', beyond > 0 ? `about ${count(beyond)}` : 'none yet'),
    );
  }

  #recordView() {
    const [selection, record] = [this.#selection, this.#current];
    if (!record && !selection.place) return undefined;
    const loadWhole = () => {
      this.#pick(record);
      selection.loadWhole();
    };
    /** @param {Mode} mode */
    const setMode = (mode) => remember({ view: (this.#mode = mode) === 'decoded' ? '' : mode });
    const retry = !record && selection.error?.status !== 400 && button('Try again', loadWhole);
    return h(
      'section.record',
      { 'aria-label': 'Record', tabindex: 0 },
      selection.error && notice('bad', selection.error, { action: retry }),
      record
        ? recordView(this.#name, record, { mode: this.#mode, setMode, loading: selection.loading, loadWhole })
        : selection.loading && loading(),
    );
  }

  #listView() {
    const [records, current] = [this.#listed, this.#current];
    const [older, newer] = [this.#moreView('older'), this.#moreView('newer')];
    return h(
      'div.list',
      this.#newestFirst ? newer : older,
      records.length > 0
        ? recordList(records, current ? placeOf(current) : '', (record) => this.#pick(record))
        : nothingView(this.#reader, this.#search),
      this.#newestFirst ? older : newer,
    );
  }

  /** @param {TopicDetail} topic */
  view(topic) {
    const [reader, search] = [this.#reader, this.#search];
    const live = button(reader.live ? 'Live' : 'Go live', () => this.#toggleLive(), {
      class: 'live',
      'aria-pressed': reader.live,
    });
    const since = this.#sinceMs === undefined ? '' : ` from ${exactMoment(this.#sinceMs)}`;
    return h(
      'div.panel.browser',
      searchForm(topic, this.#form, () => this.#apply(), live),
      readerNotices(reader),
      searchProgress(reader, search),
      reader.pages.length > 0
        ? [
            h('div.split', this.#listView(), this.#recordView()),
            h(
              'footer',
              h('span', `${tallyOf(reader, search)}, ${this.#newestFirst ? 'newest' : 'oldest'} first${since}`),
              h('span.keys-hint', h('kbd', 'j'), h('kbd', 'k'), ' to step'),
            ),
          ]
        : !reader.error && loading(),
    );
  }
}
