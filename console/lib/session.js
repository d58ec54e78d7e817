// Who uses the console. The node keeps the session in a cookie that no script can read, so this asks the node.

import { ApiError, get, onRefusal, post } from './api.js';
import { redraw } from './dom.js';

/** @import { Session } from './types/access.js' */

const CHECK_EVERY_MS = 2000;

export const session = {
  /**
   * Undefined until the node has answered.
   * @type {Session | undefined}
   */
  current: undefined,
  /** @type {ApiError | undefined} */
  error: undefined,
  /** Why the user must sign in again, if the user was signed in. */
  ended: '',
  /** What has changed of the user or the role, by someone else's doing. */
  news: '',
};

/** Has the event `change` when the user or the role changes. */
export const sessionEvents = new EventTarget();

/** Whether the user's role may change anything. */
export const mayAdminister = () => session.current?.authentication === false || session.current?.role === 'admin';

/** Whether the user's role may use the console at all. */
export const mayLook = () => mayAdminister() || session.current?.role === 'reader';

/** @param {Session} before @param {Session} now */
function newsOf(before, now) {
  if (!before.user || !now.user) return '';
  const powers = now.role === 'admin' ? 'may change things' : 'may look, but not change anything';
  if (now.user === before.user) return `your role is now ${now.role}, so you ${powers}`;
  return `${now.ended ? `${now.ended}, and ` : ''}you are now signed in as ${now.user}, who ${powers}`;
}

/** @param {Session | undefined} before @param {Session} now */
function endOf(before, now) {
  if (now.user) return '';
  if (now.ended || !before?.user) return now.ended ?? '';
  // The browser drops a cookie that has expired, so the node cannot tell why.
  const expired = before.expires_ms !== null && before.expires_ms <= Date.now();
  return expired ? 'your session has expired' : 'you are no longer signed in';
}

let timer = 0;
/** Counts what has been learnt, so that an answer that was overtaken is ignored. */
let round = 0;

/** While nobody is signed in, nothing can end, so nothing is asked. */
function checkLater() {
  clearTimeout(timer);
  if (session.error || session.current?.user) timer = setTimeout(() => document.hidden || check(), CHECK_EVERY_MS);
}

/** @param {Session} now */
function learn(now, isOwnDoing = false) {
  const before = session.current;
  ++round;
  [session.current, session.error] = [now, undefined];
  const changed = now.user !== before?.user || now.role !== before.role || now.authentication !== before.authentication;
  if (changed || isOwnDoing) {
    session.ended = isOwnDoing ? '' : endOf(before, now);
    session.news = isOwnDoing || !before ? '' : newsOf(before, now);
    sessionEvents.dispatchEvent(new Event('change'));
  }
  checkLater();
  redraw();
}

/** @type {Promise<void> | undefined} */
let checking;

/** Asks the node, once for all who want to know at the same time. */
function check() {
  const asked = round;
  checking ??= get('session')
    .then(
      (now) => {
        if (asked === round) learn(now);
      },
      (thrown) => {
        session.error = ApiError.of(thrown);
        checkLater();
        redraw();
      },
    )
    .finally(() => (checking = undefined));
  return checking;
}

/** @param {string} user @param {string} password */
export async function signIn(user, password) {
  await post('sign-in', { user, password });
  /** @type {Session} */
  const now = await get('session');
  if (now.method !== 'session' || now.user !== user) {
    throw new ApiError('the password is right, but the session was not kept', 'allow cookies for this address');
  }
  learn(now, true);
}

export async function signOut() {
  await post('sign-out', {});
  learn(await get('session'), true);
}

export function watchSession() {
  onRefusal(check);
  // Another tab may have signed in or out.
  document.addEventListener('visibilitychange', () => document.hidden || check());
  addEventListener('focus', check);
  check();
}
