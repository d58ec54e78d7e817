import { get, post } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { plural, sentence } from '../lib/format.js';
import { gapText } from '../lib/gaps.js';
import { fullName, problemsOf } from '../lib/health.js';
import { mayAdminister } from '../lib/session.js';
import { confirm } from '../ui/dialog.js';
import { button, notice } from '../ui/parts.js';

/** @import { Gap, Sink } from '../lib/types.js' */

/** The dialog lists them all. */
const MOST_IN_NOTICE = 5;

/** @param {Sink} sink */
function acceptGaps(sink) {
  const name = fullName(sink);
  confirm({
    title: `Accept what ${sink.name} has missed?`,
    /** @returns {Promise<{ gaps: Gap[] }>} */
    load: () => get('gaps', { name }),
    body: ({ gaps }) =>
      gaps.length === 0
        ? h('p', `${sink.name} has no open gap now.`)
        : [
            h(
              'p',
              `${sink.name} will never get these events. A gap that is not listed here stays open.`,
              sink.state === 'paused' && ' The sink stays paused.',
            ),
            h(
              'ul.subjects',
              { tabindex: 0, 'aria-label': 'Gaps' },
              gaps.map((gap) => h('li', sentence(gapText(gap)))),
            ),
          ],
    verb: ({ gaps }) => gaps.length > 0 && `Accept ${gaps.length === 1 ? 'the gap' : plural(gaps.length, 'gap')}`,
    grave: true,
    act: async ({ gaps }) => {
      /** @type {{ accepted_gaps: Gap[], open_gaps: Gap[] }} */
      const answer = await post('gaps/accept', { name, ids: gaps.map((gap) => gap.id) });
      const left = answer.open_gaps.length > 0 ? `. It still has ${plural(answer.open_gaps.length, 'open gap')}` : '';
      return `Accepted ${plural(answer.accepted_gaps.length, 'gap')} of ${sink.name}${left}`;
    },
  });
}

/**
 * A hook's open gaps, with their fix and its button.
 * @param {Sink} sink
 */
export function gapsView(sink) {
  const { gaps = [] } = sink;
  if (gaps.length === 0) return undefined;
  const texts = gaps.slice(0, MOST_IN_NOTICE).map(gapText);
  if (gaps.length > texts.length) texts.push(`and ${gaps.length - texts.length} more`);
  const lead = gaps.length === 1 ? 'there is a gap' : `there are ${plural(gaps.length, 'gap')}`;
  return notice(
    'bad',
    {
      message: `${lead}: it has missed ${texts.join('; ')}`,
      fix: problemsOf(sink).find(({ kind }) => kind === 'gap')?.fix,
    },
    { action: mayAdminister() && button('Accept gap', () => acceptGaps(sink), { class: 'danger' }) },
  );
}
