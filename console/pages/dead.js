import { call, post } from '../lib/api.js';
import { changeOf } from '../lib/change.js';
import { h } from '../lib/dom.js';
import { Feed } from '../lib/feed.js';
import { clip, clock, count, plural, sentence } from '../lib/format.js';
import { fullName } from '../lib/health.js';
import { member, parseExact, printExact } from '../lib/json.js';
import { recordLink } from '../lib/links.js';
import { mayAdminister } from '../lib/session.js';
import { confirm, inform, perform, rescueFocus } from '../ui/dialog.js';
import { button, link, loaded, nameView, notice, panel, prose } from '../ui/parts.js';
import { changeView, contentView, opBadge } from '../ui/record.js';
import { Table } from '../ui/table.js';
import { outcome } from './actions.js';

/**
 * @import { Exact } from '../lib/json.js'
 * @import { DeadLetter, DeadLetterPage, SettledLetters, Sink } from '../lib/types.js'
 * @import { Column } from '../ui/table.js'
 * @typedef {DeadLetter & { exact: Exact | undefined }} Letter
 * @typedef {{ filter: string, skip: number, limit: number }} Query
 * @typedef {Omit<DeadLetterPage, 'letters'> & { letters: Letter[], filter: string }} Listing
 * @typedef {'retry' | 'drop'} Verb
 */

const TITLE = 'Dead letters';
const REFRESH_MS = 10_000;
/** Each search reads all the letters, so it waits for a pause in the typing. */
const TYPING_MS = 200;
const KEY_CHARACTERS = 120;

/** @param {string} name @param {Query} query @returns {Promise<Listing>} */
async function list(name, query) {
  const text = await call('POST', 'dead/list', { name, ...query });
  /** @type {DeadLetterPage} */
  const page = JSON.parse(text);
  const exact = member(parseExact(text), 'letters');
  const letters = page.letters.map((letter, at) => ({
    ...letter,
    exact: Array.isArray(exact) ? member(exact[at], 'event') : undefined,
  }));
  return { ...page, letters, filter: query.filter.trim() };
}

/** @param {Letter} letter */
function show(letter) {
  const { topic, partition, offset } = letter;
  const change = changeOf(letter.exact, letter.supplement);
  const text = letter.exact === undefined ? letter.value : printExact(letter.exact);
  const bytes = text === undefined ? atob(letter.value_base64 ?? '').length : new TextEncoder().encode(text).length;
  inform(
    `Dead letter ${letter.number}`,
    h(
      'div.record',
      h(
        'header',
        opBadge(change),
        link(recordLink(topic, partition, offset), `${topic}, partition ${partition}, offset ${offset}`),
      ),
      h('p.content', `Event ${letter.id}`, letter.key && `, with the key ${letter.key}`),
      change ? changeView(change) : contentView({ bytes, cut: false, text, base64: letter.value_base64 }),
      h('h3', `After ${plural(letter.attempts, 'attempt')}`),
      h('p.content', sentence(letter.error)),
      letter.response?.body && h('pre.content', letter.response.body),
    ),
    'wide',
  );
}

/** @type {Column<Letter>[]} */
const COLUMNS = [
  {
    title: 'Event',
    class: 'letter',
    cell: (letter) => [
      h('button.link', { onclick: () => show(letter) }, letter.id),
      h('small', `Letter ${letter.number}`),
    ],
  },
  { title: 'Change', cell: (letter) => [opBadge(changeOf(letter.exact)), ' ', nameView(letter.table ?? letter.topic)] },
  { title: 'Key', cell: (letter) => h('bdi', clip(letter.key ?? '', KEY_CHARACTERS)) },
  {
    title: 'Last error',
    class: 'letter',
    cell: (letter) => [
      sentence(letter.error),
      h('small', `Set aside at ${clock(letter.ts_ms)}, after ${plural(letter.attempts, 'attempt')}`),
    ],
  },
];

/**
 * Where the focus goes when its row has gone: to the same button of the row that takes its place, or to the title.
 * @param {Verb} verb @param {number} [row]
 */
function successor(verb, row) {
  const section = document.querySelector(`section[aria-label="${TITLE}"]`);
  const buttons = row === undefined ? [] : [...(section?.querySelectorAll(`tbody [data-verb="${verb}"]`) ?? [])];
  return buttons[row ?? 0] ?? buttons.at(-1) ?? section?.querySelector('h2');
}

/** @param {Sink} sink */
function blankView(sink) {
  if (sink.dead_letters === 0) return 'None.';
  if (sink.lag_events === null) return 'They cannot be counted just now.';
  return prose(
    'This sink retries for ever. With `dead_letter: {after: 1h}`, an event that keeps failing is set aside here.',
  );
}

/** A hook's dead letters. The node filters and pages them. */
class LetterList {
  /** @type {Table<Letter>} */
  #table = new Table('dead letters', (letter) => `${letter.number}`);
  #sink;
  #feed;
  /** The count in the status and the query that the feed was last refreshed for. */
  #followed;
  #timer = 0;
  #listing = 0;

  /** @param {Sink} sink @param {AbortSignal} signal */
  constructor(sink, signal) {
    this.#sink = sink;
    this.#followed = this.#wanted();
    this.#feed = new Feed(() => this.#load(), REFRESH_MS, signal);
  }

  /** @param {Sink} sink */
  view(sink) {
    this.#sink = sink;
    const content = loaded(this.#feed, (listing) => [
      !listing.can_retry &&
        notice('warn', {
          message: 'this sink no longer has `dead_letter`, so these cannot be retried',
          fix: 'add `dead_letter` to the sink again, or drop them',
        }),
      this.#table.pageView(listing.letters, listing, [
        ...COLUMNS,
        ...(mayAdminister() ? [this.#actions(listing)] : []),
      ]),
    ]);
    this.#follow();
    const listing = this.#feed.data;
    return panel(TITLE, content, mayAdminister() && listing && listing.matching > 0 && this.#tools(listing));
  }

  #wanted() {
    return JSON.stringify([this.#sink.dead_letters, this.#table.wanted]);
  }

  #load() {
    // A list that began during this one would make it resolve with nothing shown.
    clearTimeout(this.#timer);
    ++this.#listing;
    return list(fullName(this.#sink), this.#table.wanted).finally(() => --this.#listing);
  }

  /** Listing is costly, so it follows the count and the query, one list at a time. */
  #follow() {
    if (this.#listing > 0 || this.#followed === this.#wanted()) return;
    this.#followed = this.#wanted();
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#feed.refresh(), TYPING_MS);
  }

  /** @param {Listing} listing @returns {Column<Letter>} */
  #actions({ letters, can_retry: canRetry }) {
    /** @param {Letter} letter @param {Verb} verb @param {() => Promise<unknown>} act */
    const rowButton = (letter, verb, act) => {
      const label = verb === 'retry' ? 'Retry' : 'Drop';
      return button(label, () => act().then(() => rescueFocus(() => successor(verb, letters.indexOf(letter)))), {
        'aria-label': `${label} letter ${letter.number}, of event ${letter.id}`,
        'data-verb': verb,
        // A held key must not go on through the rows.
        onkeydown: (event) => event.repeat && event.key === 'Enter' && event.preventDefault(),
      });
    };
    return {
      title: 'Actions',
      class: 'actions',
      cell: (letter) => [
        canRetry && rowButton(letter, 'retry', () => this.#retryOne(letter)),
        rowButton(letter, 'drop', () => this.#dropOne(letter)),
      ],
    };
  }

  /** @param {Listing} listing */
  #tools(listing) {
    const which = listing.filter ? `${count(listing.matching)} matching` : 'all';
    // Until the list has followed the filter, these would be for other letters than the field says.
    const isStale = listing.filter !== this.#table.wanted.filter.trim();
    /** @param {string} label @param {Verb} verb */
    const tool = (label, verb) =>
      button(`${label} ${which}`, () => this.#settleAll(verb, listing), { disabled: isStale, key: verb });
    return h('div.tools', listing.can_retry && tool('Retry', 'retry'), tool('Drop', 'drop'));
  }

  /** @param {Verb} verb @param {object} selection */
  async #settle(verb, selection) {
    /** @type {SettledLetters} */
    const answer = await post(`dead/${verb}`, { name: fullName(this.#sink), ...selection }).finally(() =>
      this.#feed.refresh(),
    );
    const letters = plural(answer.count, 'dead letter');
    if (verb === 'drop') return `Dropped ${letters}`;
    const amount =
      answer.events === answer.count ? letters : `${letters}, which hold ${plural(answer.events, 'event')}`;
    return outcome({ waiting: answer.waiting ?? null }, `Retrying ${amount}`, `Queued ${amount}`);
  }

  /** @param {Letter} letter */
  #retryOne({ number }) {
    return perform(`Cannot retry dead letter ${number}`, () => this.#settle('retry', { numbers: [number] }));
  }

  /** @param {Letter} letter */
  #dropOne({ number, id, operation, table, topic, key }) {
    return confirm({
      title: 'Drop this dead letter?',
      body: () => [
        h(
          'ul.subjects',
          h('li', `${operation ?? 'record'} in `, nameView(table ?? topic), key && `, ${key}`, h('small', id)),
        ),
        h('p', `${this.#sink.name} will not get this event, unless it is replayed while the log still has it.`),
      ],
      verb: () => 'Drop',
      grave: true,
      act: () => this.#settle('drop', { numbers: [number] }),
    });
  }

  /** Acts on just the letters that `listing` counted. @param {Verb} verb @param {Listing} listing */
  async #settleAll(verb, listing) {
    const { filter } = listing;
    const label = verb === 'retry' ? 'Retry' : 'Drop';
    await confirm({
      title: filter ? `${label} the dead letters that match “${filter}”?` : `${label} every dead letter?`,
      shown: listing,
      load: () => list(fullName(this.#sink), { filter, skip: 0, limit: 0 }),
      body: ({ matching, total }) => [
        h(
          'p',
          h(
            'b',
            filter ? `${count(matching)} of ${plural(total, 'dead letter')}.` : `${plural(total, 'dead letter')}.`,
          ),
          ' Any that come from now on are left alone.',
        ),
        h(
          'p',
          verb === 'retry'
            ? 'Each event is sent under its own id, after whatever its key has had since. One that keeps failing comes back here.'
            : `${this.#sink.name} will not get these events, unless it is replayed while the log still has them.`,
        ),
        verb === 'retry' &&
          this.#sink.state === 'paused' &&
          notice('idle', { message: `sink ${this.#sink.name} is paused, so this waits until it is resumed` }),
      ],
      verb: ({ matching }) => matching > 0 && `${label} ${plural(matching, 'dead letter')}`,
      grave: verb === 'drop',
      act: ({ matching, below }) => this.#settle(verb, { filter: filter || undefined, below, count: matching }),
    });
    rescueFocus(() => successor(verb));
  }
}

/**
 * Gives the view of a hook's dead letters.
 * @param {AbortSignal} signal
 */
export function deadLetters(signal) {
  /** @type {LetterList | undefined} */
  let letters;
  /** @param {Sink} sink */
  return (sink) => {
    if (!sink.dead_letters) return panel(TITLE, h('p.blank', blankView(sink)));
    letters ??= new LetterList(sink, signal);
    return letters.view(sink);
  };
}
