import { ApiError } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { session, signOut } from '../lib/session.js';
import { inform } from './dialog.js';
import { icon } from './icons.js';
import { button, notice } from './parts.js';

const leave = () =>
  signOut().catch((thrown) => inform('You may still be signed in', notice('bad', ApiError.of(thrown))));

/**
 * The user's name and role, and a way out. A certificate, or a password that a proxy adds, comes with every request,
 * so its user can only sign in as another.
 * @param {() => void} switchUser
 */
export function accountView(switchUser) {
  if (!session.current?.user) return null;
  const { user, role, method } = session.current;
  const [label, onclick] = method === 'session' ? ['Sign out', leave] : ['Switch user', switchUser];
  return h(
    'div.account',
    { role: 'group', 'aria-label': 'Account' },
    h('span', { title: `${user}, ${role}` }, h('b', user), h('small', role)),
    h('button.quiet', { 'aria-label': label, title: label, onclick }, icon('leave')),
  );
}

/** Tells of a change to the user or the role, until it is dismissed. */
export const accountNewsView = () =>
  session.news &&
  h('div.outage', notice('warn', { message: session.news }, { action: button('Dismiss', () => (session.news = '')) }));
