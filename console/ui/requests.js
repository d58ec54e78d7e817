import { h } from '../lib/dom.js';
import { count, moment, plural } from '../lib/format.js';
import { empty, figure, notice, panel, prose } from './parts.js';

/** @import { Preview, PreviewRequest } from '../lib/types/preview.js' */

/** @param {PreviewRequest} request */
const requestView = ({ method, url, headers, body, body_is_cut, events, ts_ms }) =>
  h(
    'li.request',
    h(
      'p',
      h('code.target', h('b', method), ' ', url),
      h('span.muted', events > 1 && `${plural(events, 'event')}, the last at `, moment(ts_ms)),
    ),
    h('pre.muted', headers.map(({ name, value }) => `${name}: ${value}`).join('\n')),
    body && h('pre.body', body),
    body_is_cut && h('p.muted', 'The body is longer than is shown here.'),
  );

/** @param {Preview} preview */
function requestsPanel({ read, requests, request_count, skips }) {
  const reasons = skips.map((skip) => `${count(skip.count)} ${skip.text}`).join('; ');
  const none =
    read === 0
      ? empty('search', 'There are no events to try', 'Change a row, and run the preview again.')
      : empty('search', 'It would send nothing');
  const shown = requests.length < request_count ? `The newest ${requests.length} of ${count(request_count)}` : '';
  return panel(
    'Requests',
    [
      reasons && h('p.skips.muted', prose(`Skipped: ${reasons}.`)),
      request_count === 0 ? none : h('ol.requests', [...requests].reverse().map(requestView)),
    ],
    h('span.muted', shown || (request_count > 1 && 'Newest first')),
  );
}

/**
 * What a hook would have sent.
 * @param {Preview} preview
 */
export const previewView = (preview) => [
  h(
    'div.figures',
    figure('Events read', count(preview.read), preview.from_ms !== null && `since ${moment(preview.from_ms)}`),
    figure('Matched', count(preview.matched), `in ${plural(preview.request_count, 'request')}`),
    figure('Skipped', count(preview.skipped)),
    figure('Failed', count(preview.failed), '', preview.failed > 0 ? 'bad' : undefined),
  ),
  preview.errors.length > 0 &&
    panel(
      'Events that cannot be sent',
      [...preview.errors].reverse().map((error) => notice('bad', error)),
    ),
  requestsPanel(preview),
  preview.notes.map((note) => h('p.muted', prose(`${note}.`))),
];
