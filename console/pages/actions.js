// What an operator can do to a source or a sink.

import { ApiError, get, post } from '../lib/api.js';
import { h, valueOf } from '../lib/dom.js';
import { moment, plural, sentence } from '../lib/format.js';
import { fullName, isHook } from '../lib/health.js';
import { mayAdminister } from '../lib/session.js';
import { resolveTime } from '../lib/time.js';
import { confirm, perform } from '../ui/dialog.js';
import { button, nameView, notice } from '../ui/parts.js';

/**
 * @import { Kind, Sink, Source, Worker } from '../lib/types.js'
 * @typedef {{ waiting: string | null }} Waiting Why an action has no effect yet, as the node words it.
 * @typedef {Waiting & { since_ms: number, events: number, exact: boolean }} Count
 * @typedef {Waiting & { tables: string[] }} Tables
 */

/**
 * What to say once the node has stored a request.
 * @param {Waiting} answer @param {string} underWay @param {string} queued
 */
export const outcome = ({ waiting }, underWay, queued) => (waiting ? `${queued}. ${sentence(waiting)}` : underWay);

/** @param {Waiting} answer */
const waitingNotice = ({ waiting }) => waiting && notice('idle', { message: waiting });

/** @param {Worker} worker @param {boolean} paused */
async function setPaused(worker, paused) {
  /** @type {{ was_paused: boolean }} */
  const answer = await post(paused ? 'pause' : 'resume', { name: fullName(worker) });
  if (answer.was_paused === paused) return `${worker.name} had been ${paused ? 'paused' : 'resumed'} already`;
  return `${paused ? 'Paused' : 'Resumed'} ${worker.name}`;
}

/** @param {Kind} kind @param {Worker} worker */
function pause(kind, worker) {
  confirm({
    title: `Pause ${worker.name}?`,
    body: () =>
      h(
        'p',
        kind === 'source'
          ? 'It stops on every node until it is resumed. Meanwhile its database keeps WAL for it, which takes up more and more of that server’s disk.'
          : 'It stops on every node until it is resumed. Its events wait in the log for as long as retention keeps them.',
      ),
    verb: () => 'Pause',
    act: () => setPaused(worker, true),
  });
}

/** @param {Kind} kind @param {Worker} worker */
export function pauseButton(kind, worker) {
  if (!mayAdminister()) return undefined;
  if (worker.state !== 'paused') return button('Pause', () => pause(kind, worker), { icon: 'pause' });
  const resume = () => perform(`Cannot resume ${worker.name}`, () => setPaused(worker, false));
  return button('Resume', resume, { icon: 'play', class: 'primary' });
}

/** @param {string} text @returns {Promise<number>} Unix milliseconds, or zero for the start of the log. */
async function resolveSince(text) {
  if (['start', 'earliest', 'beginning'].includes(text)) return 0;
  return resolveTime(text).catch((thrown) => {
    const error = ApiError.of(thrown);
    throw error.status === 400 ? new ApiError(error.message, `${error.fix}, or start`, error.status) : error;
  });
}

/** @param {Count} count */
function countView(count) {
  const { events, exact, since_ms: from } = count;
  const period = from > 0 ? `since ${moment(from)}` : 'since the start of the log';
  if (events === 0) return notice('busy', { message: `there is nothing to send again ${period}` });
  const amount = `${exact ? '' : 'up to '}${plural(events, 'event')}`;
  return [
    notice('warn', { message: `${amount} ${period} will be sent again, and any that it sends before you confirm` }),
    waitingNotice(count),
  ];
}

/**
 * Counts first, and then replays from the very moment that it counted from.
 * @param {Sink} sink
 */
export function replay(sink) {
  const name = fullName(sink);
  let since = '1h';
  /** @type {(Count & { since: string }) | undefined} */
  let counted;
  const current = () => (counted?.since === since ? counted : undefined);
  const amount = () => `${current()?.exact ? '' : 'up to '}${plural(current()?.events ?? 0, 'event')}`;
  confirm({
    title: `Replay ${sink.name}`,
    body: (_, busy) => {
      const count = current();
      const oninput = (/** @type {Event} */ event) => (since = valueOf(event));
      return [
        h(
          'p',
          'The sink sends its events again under the same ids, so a service that does not drop repeats will act on them twice.',
        ),
        h(
          'label.field',
          'Since',
          h('input', { value: since, autofocus: true, required: true, readonly: busy, oninput }),
        ),
        h('p.muted', 'Such as 15m, 2d, 9:30, 2025-03-01 12:00, or start. Times are in this browser’s zone.'),
        count && countView(count),
      ];
    },
    verb: () => (current()?.events ? `Replay ${amount()}` : 'Count events'),
    onlyLooks: () => !current()?.events,
    act: async () => {
      const agreed = current();
      if (agreed?.events) {
        const answer = await post('replay', { name, since: agreed.since_ms });
        return outcome(answer, `Replaying ${amount()} to ${sink.name}`, `Queued a replay of ${amount()}`);
      }
      const asked = since;
      /** @type {Count} */
      const answer = await post('replay/count', { name, since: await resolveSince(asked.trim()) });
      counted = { ...answer, since: asked };
      return undefined;
    },
  });
}

/** @param {Tables} shown */
const tablesView = (shown) => [
  h('h3', plural(shown.tables.length, 'table')),
  h(
    'ul.subjects',
    { tabindex: 0, 'aria-label': 'Tables' },
    shown.tables.map((table) => h('li', nameView(table))),
  ),
  waitingNotice(shown),
];

/** @param {Sink} sink */
export function backfill(sink) {
  const name = fullName(sink);
  confirm({
    title: `Backfill ${sink.name}?`,
    /** @returns {Promise<Tables>} */
    load: () => get('tables', { name }),
    body: (shown) => [
      h(
        'p',
        'Its sources read all the rows of these tables again while they go on streaming, which puts load on their databases. ',
        `${isHook(sink) ? 'This sink sends an event for each row' : 'This sink is brought in line'}, and no other reader gets the rows.`,
      ),
      tablesView(shown),
    ],
    verb: () => 'Backfill',
    act: async ({ tables }) => {
      const amount = plural(tables.length, 'table');
      const answer = await post('backfill', { name, shown: tables });
      return outcome(answer, `Backfilling ${amount}`, `Queued a backfill of ${amount}`);
    },
  });
}

/** @param {Source} source @param {string[]} [only] By default, all its tables. */
export function resync(source, only) {
  const name = fullName(source);
  const what = only?.length === 1 ? only[0] : only ? plural(only.length, 'table') : `every table of ${source.name}`;
  confirm({
    title: `Copy ${what} again?`,
    load: async () => {
      /** @type {Tables} */
      const all = await get('tables', { name });
      return { ...all, tables: only ?? all.tables };
    },
    body: (shown) => [
      h(
        'p',
        `${source.name} reads all the rows again while it goes on streaming, which puts load on its database. `,
        'Every database sink that reads them is brought in line. Hooks get no events from the copy.',
      ),
      tablesView(shown),
    ],
    verb: () => 'Resync',
    act: async ({ tables }) => {
      const amount = plural(tables.length, 'table');
      /** @type {Waiting & { begun: boolean }} */
      const answer = await post('resync', { name, tables: only, shown: tables });
      const underWay = answer.begun
        ? `Copying ${amount} again`
        : `${source.name} will copy ${amount} again as soon as it can`;
      return outcome(answer, underWay, `Queued a new copy of ${amount}`);
    },
  });
}
