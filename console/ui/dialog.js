import { ApiError } from '../lib/api.js';
import { h, mount, redraw } from '../lib/dom.js';
import { status } from '../lib/feed.js';
import { icon } from './icons.js';
import { button, notice } from './parts.js';

/** @import { Child } from '../lib/dom.js' */

const TOAST_MS = 6000;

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
 * Shows a modal dialog. Escape closes it, as does leaving the page, and the focus then goes back to where it was.
 * @param {string} label @param {(close: () => void) => Child} view
 */
export function openDialog(label, view, className = '') {
  const dialog = document.createElement('dialog');
  dialog.className = className;
  dialog.setAttribute('aria-label', label);
  const close = () => dialog.close();
  const unmount = mount(dialog, () => view(close));
  addEventListener('hashchange', close);
  dialog.addEventListener('mousedown', (event) => event.target === dialog && event.detail === 1 && close());
  dialog.addEventListener('close', () => {
    removeEventListener('hashchange', close);
    unmount();
    dialog.remove();
  });
  document.body.append(dialog);
  dialog.showModal();
}

/** @param {string} title @param {Child} content */
export function inform(title, content, className = '') {
  openDialog(title, (close) => h('div.sheet', h('h2', title), content, h('footer', button('Close', close))), className);
}

/**
 * Does what needs no confirming.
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
    inform(title, notice('bad', ApiError.of(thrown)));
  }
  performing.delete(title);
}

/**
 * Asks before it acts. A failure shows in the dialog, which stays open.
 * @param {object} question
 * @param {string} question.title
 * @param {() => Child} question.body
 * @param {() => string} question.verb
 * @param {() => Promise<string | undefined>} question.act Gives what to say when done, or nothing if a step remains.
 * @param {boolean} [question.grave] It cannot be undone, so Enter alone does not do it.
 */
export function confirm({ title, body, verb, act, grave = false }) {
  let busy = false;
  /** @type {ApiError | undefined} */
  let error;
  /** @param {() => void} close */
  const submit = async (close) => {
    if (busy) return;
    [busy, error] = [true, undefined];
    try {
      const done = await act();
      if (done) {
        await status.refresh();
        close();
        toast(done);
      }
    } catch (thrown) {
      error = ApiError.of(thrown);
      if (!document.querySelector('dialog[open]')) inform(title, notice('bad', error));
    }
    busy = false;
    redraw();
  };
  openDialog(title, (close) =>
    h(
      'form.sheet',
      // A held key or a double click must not carry over into a question that has not been read.
      {
        onsubmit: () => submit(close),
        onkeydown: (event) => event.repeat && event.key === 'Enter' && event.preventDefault(),
        onclick: (event) => event.detail > 1 && event.preventDefault(),
      },
      h('h2', title),
      body(),
      error && notice('bad', error),
      h(
        'footer',
        button('Cancel', close, { autofocus: grave }),
        h(
          'button.button',
          { class: grave ? 'danger' : 'primary', autofocus: !grave, 'aria-disabled': busy },
          busy ? 'Working…' : verb(),
        ),
      ),
    ),
  );
}
