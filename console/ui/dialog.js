import { ApiError } from '../lib/api.js';
import { h, mount, redraw } from '../lib/dom.js';
import { status } from '../lib/feed.js';
import { icon } from './icons.js';
import { button, loading, nameView, notice } from './parts.js';

/** @import { Child } from '../lib/dom.js' */

const TOAST_MS = 6000;
const REFUSED = 409;
/** No answer came, or a proxy gave up waiting for it. */
const LOST_ANSWER = [0, 502, 504];

/** @type {Set<{ text: string }>} */
const toasts = new Set();
/** The titles of the actions under way, so that a double click is one action. */
const performing = new Set();

/**
 * Says that something has been done.
 * @param {string} text
 */
export function toast(text) {
  const entry = { text };
  toasts.add(entry);
  redraw();
  setTimeout(() => toasts.delete(entry) && redraw(), TOAST_MS);
}

export const toastView = () =>
  h(
    'div.toasts',
    { role: 'log' },
    [...toasts].map(({ text }) => h('div.toast', { key: text }, icon('good'), text)),
  );

/**
 * If an action has removed what had the focus, moves it to what `find` gives once the page is redrawn.
 * @param {() => Element | null | undefined} find
 */
export function rescueFocus(find) {
  queueMicrotask(() => {
    const main = document.querySelector('main');
    if (document.activeElement !== document.body && document.activeElement !== main) return;
    const next = find() ?? main;
    if (!(next instanceof HTMLElement)) return;
    if (next.tabIndex < 0) next.tabIndex = -1;
    next.focus({ preventScroll: next === main });
  });
}

/**
 * Shows a modal dialog. Escape and a click beside it close it while `mayClose`, and leaving the page always does. The
 * focus then goes back to where it was.
 * @param {string} label @param {(close: () => void) => Child} view
 */
export function openDialog(label, view, className = '', mayClose = () => true) {
  const dialog = document.createElement('dialog');
  dialog.className = className;
  dialog.setAttribute('aria-label', label);
  const close = () => dialog.close();
  const unmount = mount(dialog, () => view(close));
  // Browsers let a page refuse only the first of several cancel events, so the key itself is stopped too.
  /** @param {KeyboardEvent} event */
  const holdOpen = (event) => event.key === 'Escape' && !mayClose() && event.preventDefault();
  addEventListener('hashchange', close);
  addEventListener('keydown', holdOpen);
  dialog.addEventListener('cancel', (event) => mayClose() || event.preventDefault());
  dialog.addEventListener(
    'mousedown',
    (event) => event.target === dialog && event.detail === 1 && mayClose() && close(),
  );
  dialog.addEventListener('close', () => {
    removeEventListener('hashchange', close);
    removeEventListener('keydown', holdOpen);
    unmount();
    dialog.remove();
    rescueFocus(() => undefined);
  });
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** @param {HTMLDialogElement} dialog */
const closing = (dialog) => new Promise((resolve) => dialog.addEventListener('close', resolve));

/** @param {string} title @param {Child} content */
export function inform(title, content, className = '') {
  const view = (/** @type {() => void} */ close) =>
    h('div.sheet', h('h2', title), content, h('footer', button('Close', close)));
  return closing(openDialog(title, view, className));
}

/**
 * The error of a request to change something. Without an answer, nobody can say that it has failed.
 * @param {unknown} thrown
 */
function failureOf(thrown) {
  const error = ApiError.of(thrown);
  if (!LOST_ANSWER.includes(error.status)) return error;
  const message = `${error.message}, so this may or may not have been done`;
  return new ApiError(message, 'see how things stand before you try again', error.status);
}

/**
 * Does what needs no confirming. It ends once the outcome has been told.
 * @param {string} title Heads its error.
 * @param {() => Promise<string>} act Gives what to say.
 */
export async function perform(title, act) {
  if (performing.has(title)) return;
  performing.add(title);
  try {
    const done = await act();
    await status.refresh();
    toast(done);
  } catch (thrown) {
    await inform(title, notice('bad', failureOf(thrown)));
  }
  performing.delete(title);
}

/**
 * @template T What the action is for.
 * @typedef {object} Question
 * @property {string} title
 * @property {() => Promise<T>} [load] Runs at the start unless `shown` is given, and again when the node refuses.
 * @property {T} [shown]
 * @property {(shown: T, busy: boolean) => Child} body
 * @property {(shown: T) => string | false} verb False if there is nothing to do.
 * @property {(shown: T) => Promise<string | undefined>} act Gives what to say when done, or nothing if a step remains.
 * @property {() => boolean} [onlyLooks] The next step changes nothing, so it can be cancelled while it runs.
 * @property {boolean} [grave] It cannot be undone, so Enter alone does not do it.
 */

/**
 * Asks before it acts on what it has shown. A failure shows in the dialog, which stays open. Once the request is sent
 * it cannot be taken back, so neither can the dialog be cancelled. It ends when the dialog closes.
 * @template [T=undefined]
 * @param {Question<T>} question
 */
export function confirm({ title, load, shown: first, body, verb, act, onlyLooks = () => false, grave = false }) {
  let shown = load && first === undefined ? undefined : { value: /** @type {T} */ (first) };
  /** @type {'looking' | 'changing' | undefined} */
  let step;
  /** @type {ApiError | undefined} */
  let error;
  const mayClose = () => step !== 'changing';
  const offer = () => (shown ? verb(shown.value) : error ? 'Try again' : 'Loading…');

  /** @param {() => Promise<T>} get */
  const look = async (get) => {
    step = 'looking';
    try {
      shown = { value: await get() };
    } catch (thrown) {
      [shown, error] = [undefined, error ?? ApiError.of(thrown)];
    }
  };
  /** @param {T} agreed */
  const carryOut = async (agreed) => {
    step = onlyLooks() ? 'looking' : 'changing';
    try {
      const done = await act(agreed);
      if (!done) return;
      await status.refresh();
      step = undefined;
      dialog.close();
      toast(done);
    } catch (thrown) {
      error = mayClose() ? ApiError.of(thrown) : failureOf(thrown);
      if (!dialog.open && !mayClose()) inform(title, notice('bad', error));
      if (!dialog.open || !load || error.status !== REFUSED) return;
      await look(load);
      // If what it is for has not changed, the refusal has another cause, and the node's fix stands.
      if (shown && JSON.stringify(shown.value) !== JSON.stringify(agreed))
        error = new ApiError(error.message, 'check what this dialog shows now', error.status);
    }
  };
  const submit = async () => {
    if (step || !offer()) return;
    error = undefined;
    await (shown ? carryOut(shown.value) : load && look(load));
    step = undefined;
    redraw();
  };

  const dialog = openDialog(
    title,
    (close) =>
      h(
        'form.sheet',
        // A held key or a double click must not carry over into a question that has not been read.
        {
          onsubmit: submit,
          onkeydown: (event) => event.repeat && event.key === 'Enter' && event.preventDefault(),
          onclick: (event) => event.detail > 1 && event.preventDefault(),
        },
        h('h2', nameView(title)),
        shown ? body(shown.value, step !== undefined) : !error && loading(),
        error && notice('bad', error),
        h(
          'footer',
          button('Cancel', () => mayClose() && close(), { autofocus: grave, 'aria-disabled': !mayClose() }),
          offer() &&
            h(
              'button.button',
              { class: grave ? 'danger' : 'primary', autofocus: !grave, 'aria-disabled': step !== undefined },
              step && shown ? 'Working…' : offer(),
            ),
        ),
      ),
    '',
    mayClose,
  );
  if (!shown) submit();
  return closing(dialog).then(() => {
    if (!mayClose()) toast('That request has been sent, and is still under way');
  });
}
