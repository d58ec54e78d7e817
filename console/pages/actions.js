// What an operator can do to a source or a sink.

import { post } from '../lib/api.js';
import { h, valueOf } from '../lib/dom.js';
import { moment, plural } from '../lib/format.js';
import { fullName } from '../lib/health.js';
import { confirm, perform } from '../ui/dialog.js';
import { button, notice } from '../ui/parts.js';

/**
 * @import { Kind, Sink, Source, Worker } from '../lib/types.js'
 * @typedef {{ since_ms: number, events: number, exact: boolean }} Count
 */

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
    act: () => post('pause', { name: fullName(worker) }).then(() => `Paused ${worker.name}`),
  });
}

/** @param {Kind} kind @param {Worker} worker */
export function pauseButton(kind, worker) {
  if (worker.state !== 'paused') return button('Pause', () => pause(kind, worker), { icon: 'pause' });
  const resume = () => post('resume', { name: fullName(worker) }).then(() => `Resumed ${worker.name}`);
  return button('Resume', () => perform(`Cannot resume ${worker.name}`, resume), { icon: 'play', class: 'primary' });
}

/** @param {Sink} sink */
export function acceptGap(sink) {
  confirm({
    title: 'Accept the gap?',
    body: () => [
      h(
        'p',
        `${sink.name} will never get these events. Accepting that clears the error, and resumes the sink if it is paused.`,
      ),
      h(
        'ul',
        (sink.gaps ?? []).map((gap) => h('li', gap.text)),
      ),
    ],
    verb: () => 'Accept the gap',
    grave: true,
    act: () =>
      post('resume', { name: fullName(sink), accept_gap: true }).then(() => `Accepted the gap of ${sink.name}`),
  });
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
  const outlook = () => {
    const { events = 0, exact = true, since_ms: from = 0 } = current() ?? {};
    const period = from > 0 ? `since ${moment(from)}` : 'since the start of the log';
    return notice(events > 0 ? 'warn' : 'busy', {
      message:
        events > 0
          ? `${exact ? '' : 'Up to '}${plural(events, 'event')} ${period} will be sent again`
          : `there is nothing to send again ${period}`,
    });
  };
  confirm({
    title: `Replay ${sink.name}`,
    body: () => [
      h(
        'p',
        'The sink sends its events again under the same ids, so a service that does not drop repeats will act on them twice.',
      ),
      h(
        'label.field',
        'Since',
        h('input', { value: since, autofocus: true, required: true, oninput: (event) => (since = valueOf(event)) }),
      ),
      h('p.muted', 'Such as 15m, 2d, 2025-03-01T12:00:00Z, or start.'),
      current() && outlook(),
    ],
    verb: () => (current()?.events ? `Replay ${plural(current()?.events ?? 0, 'event')}` : 'Count events'),
    act: async () => {
      const agreed = current();
      if (agreed?.events) {
        await post('replay', { name, since: agreed.since_ms });
        return `Replaying ${plural(agreed.events, 'event')} to ${sink.name}`;
      }
      const asked = since;
      /** @type {Count} */
      const answer = await post('replay/count', { name, since: asked.trim() });
      counted = { ...answer, since: asked };
      return undefined;
    },
  });
}

/** @param {Sink} sink */
export function backfill(sink) {
  confirm({
    title: `Backfill ${sink.name}?`,
    body: () =>
      h(
        'p',
        'Its sources read all the rows of its tables again while they go on streaming, which puts load on their databases. ',
        'This sink is brought in line, and no other reader gets the rows.',
      ),
    verb: () => 'Backfill',
    act: async () => {
      /** @type {{ tables: object[] }} */
      const answer = await post('backfill', { name: fullName(sink) });
      return `Backfilling ${plural(answer.tables.length, 'table')}`;
    },
  });
}

/** @param {Source} source @param {string[]} [tables] By default, all. */
export function resync(source, tables) {
  const what =
    tables?.length === 1 ? tables[0] : tables ? plural(tables.length, 'table') : `every table of ${source.name}`;
  confirm({
    title: `Copy ${what} again?`,
    body: () =>
      h(
        'p',
        `${source.name} reads all the rows again while it goes on streaming, which puts load on its database. `,
        'Every database sink that reads them is brought in line. Hooks get no events from the copy.',
      ),
    verb: () => 'Resync',
    act: async () => {
      /** @type {{ tables: string[], begun: boolean }} */
      const answer = await post('resync', { name: fullName(source), tables });
      const amount = plural(answer.tables.length, 'table');
      return answer.begun ? `Copying ${amount} again` : `${source.name} will copy ${amount} again as soon as it can`;
    },
  });
}
