// What the record browser says of how far its reader has got.

import { h } from '../lib/dom.js';
import { count, plural } from '../lib/format.js';
import { button, empty, notice, progress } from '../ui/parts.js';

/**
 * @import { Reader } from '../lib/reader.js'
 * @import { Search } from './search_form.js'
 */

/**
 * How many records the search covers and has yet to test. Compaction leaves fewer records than offsets.
 * @param {Reader} reader @param {Search} search
 */
const untested = (reader, { seek }) => reader.beyond('newer') + (seek === '' ? reader.beyond('older') : 0);

/** @param {Reader} reader */
export function readerNotices(reader) {
  const { error } = reader;
  const [removed, undecided] = [reader.total('removed'), reader.total('undecided')];
  return [
    error && notice('bad', error, { action: error.status !== 400 && button('Try again', () => reader.read()) }),
    reader.restarted &&
      !error &&
      notice('busy', {
        message:
          'the records that were listed are gone, as when a topic is deleted and made again. The list has started afresh',
      }),
    reader.jumped &&
      reader.live &&
      notice('busy', {
        message:
          'records have come faster than they can be shown, so the list skips to the latest. Stop it to page back through all of them',
      }),
    removed > 0 && notice('warn', { message: `retention has removed ${plural(removed, 'record')} from this range` }),
    undecided > 0 &&
      notice('warn', {
        message: `the rule could not be tested on ${plural(undecided, 'record')}, left out here. One is at ${reader.pages.find((page) => page.undecided_reason)?.undecided_reason}`,
      }),
  ];
}

/**
 * The progress of a search that is under way, with the button that stops it.
 * @param {Reader} reader @param {Search} search
 */
export function searchProgress(reader, search) {
  const side = reader.extending;
  if (!side || !search.where || reader.pages.length === 0) return undefined;
  const tested = reader.total('scanned');
  const all = tested + reader.beyond(side);
  return h(
    'div.searching',
    h('span', `Searching: ${count(tested)} of about ${plural(all, 'record')} tested`),
    progress(tested / Math.max(all, 1), 'Searched'),
    button('Stop', () => reader.stop()),
  );
}

/**
 * Stands for a list that is empty. It says that nothing matches only once every record has been tested.
 * @param {Reader} reader @param {Search} search
 */
export function nothingView(reader, search) {
  const waiting = reader.live ? ' New ones show here as they come.' : '';
  const fromThere = search.seek !== '' && reader.beyond('older') > 0 ? ' from there on' : '';
  if (!search.where) return empty('topic', `No records${fromThere || ' yet'}`, waiting);
  if (reader.extending) return empty('search', 'No match so far');
  const tested = `${plural(reader.total('scanned'), 'record')} tested`;
  const left = untested(reader, search);
  if (left > 0) return empty('search', 'No match so far', `${tested}, and about ${count(left)} not yet.`);
  const title = reader.total('undecided') > 0 ? 'No match among those that could be tested' : 'No record matches';
  return empty('search', `${title}${fromThere}`, `${tested}.${waiting}`);
}

/** @param {Reader} reader @param {Search} search */
export function tallyOf(reader, search) {
  const listed = reader.records.length;
  if (!search.where) return plural(listed, 'record');
  const left = untested(reader, search);
  const tested = `${count(listed)} found in ${plural(reader.total('scanned'), 'record')}`;
  return left > 0 ? `${tested}, with about ${count(left)} left to test` : tested;
}
