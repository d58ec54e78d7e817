import { ApiError } from '../lib/api.js';
import { h, redraw, valueOf } from '../lib/dom.js';
import { session, signIn } from '../lib/session.js';
import { button, notice } from '../ui/parts.js';

/** @import { Page } from '../ui/parts.js' */

/** Why a user who has been signed in is here. */
function reasonView() {
  const { current, ended } = session;
  if (current?.role !== 'client') return ended && notice('warn', { message: ended });
  return notice('warn', {
    message: `the user ${current.user} has the role client, which may not use the console`,
    fix: 'sign in as another user, or ask an admin for the role reader',
  });
}

/** @param {string} name */
const focusField = (name) => /** @type {HTMLElement | null} */ (document.querySelector(`[name=${name}]`))?.focus();

/**
 * It leaves the address alone, so the page that was asked for opens next.
 * @param {() => void} [cancel] For a user who is signed in already.
 * @returns {Page}
 */
export function signInPage(cancel) {
  const typed = { user: '', password: '' };
  let busy = false;
  /** @type {ApiError | undefined} */
  let error;
  const onsubmit = async () => {
    if (busy) return;
    [busy, error] = [true, undefined];
    try {
      await signIn(typed.user.trim(), typed.password);
    } catch (thrown) {
      error = ApiError.of(thrown);
      focusField(error.status === 403 ? 'user' : 'password');
    }
    [busy, typed.password] = [false, ''];
    redraw();
  };
  /** @param {string} label @param {'user' | 'password'} name @param {Record<string, string>} more */
  const field = (label, name, more) =>
    h(
      'label.field',
      label,
      h('input', {
        name,
        required: true,
        value: typed[name],
        oninput: (event) => (typed[name] = valueOf(event)),
        ...more,
      }),
    );
  setTimeout(() => document.activeElement?.matches('input') || focusField('user'));
  const view = () =>
    h(
      'form.panel.sign-in',
      { onsubmit },
      h('h1', 'Sign in'),
      error ? notice('bad', error) : reasonView(),
      field('User', 'user', { autocomplete: 'username', autocapitalize: 'none', spellcheck: 'false' }),
      field('Password', 'password', { type: 'password', autocomplete: 'current-password' }),
      h('button.button.primary', { 'aria-disabled': busy }, busy ? 'Signing in…' : 'Sign in'),
      cancel && button('Cancel', cancel),
      h('p.muted', 'An admin makes users with ', h('code', 'waltide user create'), '.'),
    );
  return { title: 'Sign in', view };
}
