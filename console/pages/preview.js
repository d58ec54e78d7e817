import { ApiError, get, post } from '../lib/api.js';
import { h, redraw, valueOf } from '../lib/dom.js';
import { KINDS, draftOf, fieldsOf, headersOf, settingsOf, yamlOf } from '../lib/draft.js';
import { status } from '../lib/feed.js';
import { count, sentence } from '../lib/format.js';
import { toast } from '../ui/dialog.js';
import { button, empty, heading, loading, notice, panel, prose } from '../ui/parts.js';
import { previewView } from '../ui/requests.js';

/**
 * @import { Draft, Field } from '../lib/draft.js'
 * @import { Route } from '../lib/types.js'
 * @import { DraftProblem, HookSettings, Preview, PreviewAnswer } from '../lib/types/preview.js'
 * @import { Page } from '../ui/parts.js'
 */

const TYPING_PAUSE_MS = 250;
const EVENT_COUNTS = [100, 1000, 20_000];
const OPS = ['insert', 'update', 'delete', 'truncate', 'read'];
const EXCERPT = 30;

/** @type {Record<Field, { example: string, lines?: number }>} */
const FIELDS = {
  from: { example: 'A source, a table or topic:NAME' },
  where: { example: "lower(status) = 'paid' AND total > 100", lines: 1 },
  becomes: { example: 'stock < 10', lines: 1 },
  resolved: { example: 'true, or a template', lines: 1 },
  cooldown: { example: '15m' },
  batch: { example: '100' },
  url: { example: '${URL}/orders/{{ id }}', lines: 1 },
  method: { example: 'POST', lines: 1 },
  headers: { example: 'X-Operation: {{ event.op }}', lines: 2 },
  body: { example: 'The event, or a template such as {{ event.row }}', lines: 3 },
  text: { example: 'A summary, or a template such as {{ name }} is down to {{ stock }}', lines: 3 },
  'email.from': { example: 'Shop <shop@example.com>' },
  to: { example: '{{ name }} <{{ email }}>, ops@example.com', lines: 1 },
  cc: { example: 'sales@example.com' },
  bcc: { example: 'archive@example.com' },
  reply_to: { example: 'help@example.com' },
  subject: { example: 'Order {{ id }} is on its way', lines: 1 },
};
const MAIL_SERVER_EXAMPLE = 'smtp://mail.example.com:587';

/** Asks the node for a preview of each draft, once typing pauses. Only the answer to the latest draft counts. */
class Previewer {
  /** @type {Preview | undefined} The last one that worked. */
  preview;
  /** @type {DraftProblem | undefined} */
  problem;
  /** @type {ApiError | undefined} */
  error;
  isPending = false;
  #latest = 0;
  #timer = 0;

  /** @param {object} request @param {number} delay */
  ask(request, delay) {
    this.cancel();
    this.isPending = true;
    const number = this.#latest;
    this.#timer = setTimeout(async () => {
      /** @type {PreviewAnswer | ApiError} */
      const answer = await post('preview', request).catch(ApiError.of);
      if (number !== this.#latest) return;
      this.isPending = false;
      this.error = answer instanceof ApiError ? answer : undefined;
      this.problem = answer instanceof ApiError ? undefined : (answer.problem ?? undefined);
      if (!(answer instanceof ApiError) && answer.preview) this.preview = answer.preview;
      redraw();
    }, delay);
  }

  cancel() {
    clearTimeout(this.#timer);
    ++this.#latest;
    this.isPending = false;
  }
}

/** @param {DraftProblem | undefined} problem The field that it is shown under. */
const fieldOf = (problem) => (problem?.setting?.startsWith('header ') ? 'headers' : (problem?.setting ?? ''));

/** @param {DraftProblem} problem @param {string} text Of the setting. */
function problemView({ setting, character, message, fix }, text) {
  const letters = [...text.trim()];
  const at = (character ?? 0) - 1;
  const header = setting?.startsWith('header ') ? `${setting}: ` : '';
  return h(
    'div.mistake',
    { role: 'alert', id: 'mistake' },
    // The node counts in a text without its secrets, so the place is marked only if it has what the message quotes.
    letters[at] &&
      message.includes(`(\`${letters[at]}`) &&
      h(
        'code',
        at > EXCERPT && '…',
        letters.slice(Math.max(at - EXCERPT, 0), at).join(''),
        h('mark', letters[at]),
        letters.slice(at + 1, at + EXCERPT).join(''),
      ),
    h('p', prose(sentence(header + message)), fix && ['. ', h('b', 'Fix: '), prose(fix)]),
  );
}

/** @param {Draft} draft @param {DraftProblem | undefined} problem @param {() => void} changed */
function formView(draft, problem, changed) {
  /** @param {Partial<Draft>} change */
  const set = (change) => (Object.assign(draft, change), changed());
  /** @param {Field} name */
  const field = (name) => {
    const { example, lines } = FIELDS[name];
    const mistake = fieldOf(problem) === name ? problem : undefined;
    const text =
      name === 'headers' ? headersOf(draft.headers)[mistake?.setting?.slice('header '.length) ?? ''] : draft[name];
    const control = h(lines ? 'textarea' : 'input', {
      rows: lines,
      list: name === 'from' ? 'tables' : undefined,
      value: draft[name],
      placeholder: name === 'url' && draft.kind === 'email' ? MAIL_SERVER_EXAMPLE : example,
      spellcheck: 'false',
      autocapitalize: 'off',
      'aria-invalid': Boolean(mistake),
      'aria-describedby': mistake && 'mistake',
      oninput: (event) => set({ [name]: valueOf(event) }),
    });
    return h('div', { key: name }, h('label.field', name, control), mistake && problemView(mistake, text ?? ''));
  };
  /** @param {string} label @param {boolean} checked @param {() => void} oninput */
  const check = (label, checked, oninput) =>
    h('label.check', h('input', { type: 'checkbox', checked, oninput }), label);
  /** @param {string} op */
  const toggle = (op) => set({ ops: OPS.filter((each) => draft.ops.includes(each) !== (each === op)) });
  const tables = (status.data?.sources ?? []).flatMap(({ name, tables: own }) => [
    name,
    ...own.map((table) => `${name}.${table.name}`),
  ]);
  const isInitial = /^(true|yes|on)$/i.test(draft.initial);
  const isWebhook = draft.kind === 'webhook';
  const kinds = KINDS.map((kind) =>
    h('button', { type: 'button', 'aria-pressed': kind === draft.kind, onclick: () => set({ kind }) }, kind),
  );
  return [
    panel(
      'Which events',
      h(
        'div.fields',
        field('from'),
        h(
          'datalist',
          { id: 'tables' },
          tables.map((table) => h('option', table)),
        ),
        h(
          'div.ops',
          { role: 'group', 'aria-label': 'ops', title: 'With none ticked, the hook takes its usual ones' },
          h('span', 'ops'),
          OPS.map((op) => check(op, draft.ops.includes(op), () => toggle(op))),
        ),
        field('where'),
        field('becomes'),
        (draft.becomes || draft.resolved) && field('resolved'),
        h('div.halves', field('cooldown'), isWebhook && field('batch')),
        check('initial: the rows of the first copy count too', isInitial, () =>
          set({ initial: isInitial ? '' : 'true' }),
        ),
      ),
    ),
    panel(
      'What it sends',
      h('div.fields', fieldsOf(draft.kind).map(field)),
      h('div.tabs', { role: 'group', 'aria-label': 'Kind' }, kinds),
    ),
  ];
}

/** @param {string} yaml */
function yamlPanel(yaml) {
  const copy = () =>
    navigator.clipboard.writeText(`${yaml}\n`).then(
      () => toast('Copied'),
      () => toast('The browser would not copy it, so select it by hand'),
    );
  const hidden = ' `${HIDDEN}` stands for text that may be secret: keep what your file has there.';
  return panel(
    'YAML',
    [
      h('pre.yaml', yaml),
      h('footer', h('p', prose(`Paste it under \`sinks:\`.${yaml.includes('${HIDDEN}') ? hidden : ''}`))),
    ],
    // Browsers offer the clipboard only to pages on HTTPS or on this machine.
    'clipboard' in navigator && button('Copy', copy),
  );
}

/** @param {Previewer} previewer @param {Draft} draft */
function resultsView({ preview, problem, error, isPending }, draft) {
  if (!draft.from.trim())
    return empty('search', 'Choose a table', 'Fill in `from` to try a hook on its newest events.');
  const isInForm = fieldOf(problem) in FIELDS;
  return [
    error && notice('bad', error),
    problem && !isInForm && notice('bad', problem, { lead: problem.setting && `${problem.setting}: ` }),
    (problem || error) && preview && h('p.muted', 'This is the last preview that worked.'),
    preview
      ? h('div.outcome', { class: problem || error ? 'outdated' : undefined }, previewView(preview))
      : isPending
        ? loading()
        : isInForm && empty('search', 'No preview yet', `Mend \`${fieldOf(problem)}\` first.`),
  ];
}

/**
 * Tries a hook of the pipeline, or without one a new hook, on the table that `from` names in the address.
 * @param {Route} route @returns {Page}
 */
export function previewPage({ args: [pipeline, name], query, signal }) {
  const previewer = new Previewer();
  let events = 1000;
  /** @type {Draft | undefined} */
  let draft;
  /** @type {ApiError | undefined} */
  let loadError;
  let isComplete = true;

  const run = (delay = TYPING_PAUSE_MS) => {
    if (signal.aborted || !draft?.from.trim()) return previewer.cancel();
    previewer.ask({ pipeline, name, settings: settingsOf(draft), events }, delay);
  };

  async function load() {
    loadError = undefined;
    try {
      /** @type {HookSettings} */
      const hook =
        pipeline && name
          ? await get('preview/settings', { pipeline, name })
          : { settings: { from: query.get('from') ?? '', webhook: '${URL}' }, is_complete: true };
      draft = draftOf(hook.settings);
      isComplete = hook.is_complete;
      run(0);
    } catch (thrown) {
      loadError = ApiError.of(thrown);
    }
    redraw();
  }

  signal.addEventListener('abort', () => previewer.cancel());
  void load();

  const tools = () => [
    h(
      'select',
      {
        'aria-label': 'Events to read',
        value: `${events}`,
        oninput: (event) => ((events = Number(valueOf(event))), run(0)),
      },
      EVENT_COUNTS.map((each) => h('option', { value: `${each}` }, `Newest ${count(each)} events`)),
    ),
    button('Run again', () => run(0), { icon: 'replay' }),
  ];
  const title = name ? `Preview of ${name}` : 'Try a new hook';
  /** @type {[string, string]} */
  const trail =
    pipeline && name ? [`#/sinks/${[pipeline, name].map(encodeURIComponent).join('/')}`, name] : ['#/', 'Pipelines'];
  return {
    title,
    view: () => [
      heading(title, { trail, below: ['Nothing is sent or changed'], tools: draft && tools() }),
      loadError && notice('bad', loadError, { action: button('Try again', load) }),
      !isComplete &&
        notice('warn', {
          message: "this node does not have the hook's file, so its rules and templates are not filled in",
          fix: 'open this page on the node that runs it',
        }),
      draft
        ? h(
            'div.preview',
            h(
              'div.draft',
              formView(draft, previewer.problem, run),
              yamlPanel(yamlOf(name ?? 'new_hook', settingsOf(draft))),
            ),
            h(
              'section.results',
              { 'aria-label': 'Preview', 'aria-busy': previewer.isPending },
              resultsView(previewer, draft),
            ),
          )
        : !loadError && loading(),
    ],
  };
}
