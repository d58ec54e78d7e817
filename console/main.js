import { h, mount, redraw } from './lib/dom.js';
import { status } from './lib/feed.js';
import { clock } from './lib/format.js';
import { verdictOf } from './lib/health.js';
import { mayAdminister, mayLook, session, sessionEvents, watchSession } from './lib/session.js';
import { auditPage } from './pages/audit.js';
import { clusterPage } from './pages/cluster.js';
import { groupPage, groupsPage } from './pages/groups.js';
import { overviewPage } from './pages/overview.js';
import { signInPage } from './pages/sign-in.js';
import { previewPage } from './pages/preview.js';
import { sinkPage } from './pages/sink.js';
import { sourcePage } from './pages/source.js';
import { topicPage } from './pages/topic.js';
import { topicsPage } from './pages/topics.js';
import { transactionsPage } from './pages/transactions.js';
import { accountNewsView, accountView } from './ui/account.js';
import { inform, toastView } from './ui/dialog.js';
import { icon } from './ui/icons.js';
import { openPalette } from './ui/palette.js';
import { badge, empty, link, loading, notice } from './ui/parts.js';

/**
 * @import { Route } from './lib/types.js'
 * @import { Place } from './ui/palette.js'
 * @import { Page } from './ui/parts.js'
 */

/** @type {(Place & { letter: string, forAdmins?: boolean })[]} */
const SECTIONS = [
  { name: 'Pipelines', kind: 'page', icon: 'pipeline', href: '#/', letter: 'p' },
  { name: 'Topics', kind: 'page', icon: 'topic', href: '#/topics', letter: 't' },
  { name: 'Groups', kind: 'page', icon: 'group', href: '#/groups', letter: 'g' },
  { name: 'Transactions', kind: 'page', icon: 'transaction', href: '#/transactions', letter: 'x' },
  { name: 'Cluster', kind: 'page', icon: 'cluster', href: '#/cluster', letter: 'c' },
  { name: 'Audit', kind: 'page', icon: 'audit', href: '#/audit', letter: 'a', forAdmins: true },
];

const sections = () => SECTIONS.filter(({ forAdmins }) => !forAdmins || mayAdminister());

/**
 * By the path's first part, and the number of parts after it.
 * @type {Record<string, (route: Route) => Page>}
 */
const PAGES = {
  '/0': overviewPage,
  'sources/2': sourcePage,
  'sinks/2': sinkPage,
  'preview/0': previewPage,
  'preview/2': previewPage,
  'topics/0': topicsPage,
  'topics/1': topicPage,
  'groups/0': groupsPage,
  'groups/1': groupPage,
  'transactions/0': transactionsPage,
  'cluster/0': clusterPage,
  'audit/0': auditPage,
};

/** @returns {Page} */
const missingPage = () => ({
  title: 'No such page',
  view: () => empty('search', 'There is no such page', '', link('#/', 'Go to the pipelines')),
});

/** @returns {Page} */
const waitingPage = () => ({
  title: 'Loading',
  view: () => (session.error ? notice('bad', session.error) : loading()),
});

let leaving = new AbortController();
let visit = 0;
let section = '#/';
let page = waitingPage();
/** Whether a page of the console is open, and not the one for signing in. */
let isInside = false;

/** @param {string} part */
function decode(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

function openPage(switchesUser = false) {
  leaving.abort();
  leaving = new AbortController();
  const [path = '', search] = location.hash.slice(2).split('?');
  const [first, ...args] = path.split('/').map(decode);
  isInside = mayLook() && !switchesUser;
  if (isInside) {
    const open = PAGES[`${first}/${args.length}`] ?? missingPage;
    page = open({ args, query: new URLSearchParams(search), signal: leaving.signal });
  } else {
    page = session.current ? signInPage(switchesUser ? () => openPage() : undefined) : waitingPage();
  }
  section = SECTIONS.find(({ href }) => href === `#/${first}`)?.href ?? '#/';
  document.title = `${page.title} · Waltide`;
  ++visit;
  redraw();
}

const focusMain = () => document.querySelector('main')?.focus({ preventScroll: true });

function switchTheme() {
  const system = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light';
  const theme = (document.documentElement.dataset.theme || system) === 'dark' ? 'light' : 'dark';
  // Going back to the system's theme follows it again.
  document.documentElement.dataset.theme = theme === system ? '' : theme;
  withStorage((storage) => storage.setItem('theme', document.documentElement.dataset.theme ?? ''));
}

/**
 * A browser that blocks storage throws at its mention.
 * @param {(storage: Storage) => unknown} use
 */
function withStorage(use) {
  try {
    use(localStorage);
  } catch {
    // The theme then lasts until the page is closed.
  }
}

function showKeys() {
  const keys = [
    [['Ctrl', 'K'], 'Go to anything by name'],
    ...sections().map(({ letter, name }) => [['g', letter], name]),
    [['/'], 'Filter this page'],
    [['j', 'k'], 'Next and previous record'],
    [['?'], 'This list'],
  ];
  inform(
    'Keyboard',
    h(
      'dl.keys',
      keys.map(([chord = [], what]) => [
        h(
          'dt',
          [...chord].map((key) => h('kbd', key)),
        ),
        h('dd', what),
      ]),
    ),
  );
}

let lastKey = '';

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (!isInside || document.querySelector('dialog[open]')) return;
  const typing =
    event.target instanceof Element && event.target.matches('input:not([type=checkbox]), select, textarea');
  const chord = event.ctrlKey || event.metaKey;
  const key = typing || chord || event.altKey ? '' : event.key;
  const wanted = lastKey === 'g' && sections().find(({ letter }) => letter === key);
  const filter = document.querySelector('main input[type=search]');
  lastKey = wanted ? '' : key;
  if (wanted) location.hash = wanted.href;
  else if (key === '/' && filter instanceof HTMLElement) filter.focus();
  else if (key === '/' || (chord && event.key === 'k')) openPalette(sections());
  else if (key === '?') showKeys();
  else return;
  event.preventDefault();
}

function healthView() {
  if (status.error) return badge('bad', 'No answer');
  const verdict = status.data && verdictOf(status.data);
  return verdict && badge(verdict.tone, verdict.text);
}

const navigationView = () => [
  h(
    'nav',
    { 'aria-label': 'Sections' },
    sections().map((each) =>
      h('a', { href: each.href, 'aria-current': each.href === section ? 'page' : null }, icon(each.icon), each.name),
    ),
  ),
  h('a.health', { href: '#/', 'aria-live': 'polite' }, healthView()),
  h(
    'button.find',
    { 'aria-label': 'Search', onclick: () => openPalette(sections()) },
    icon('search'),
    h('span', 'Search'),
    h('kbd', 'Ctrl K'),
  ),
  h(
    'button.quiet.shortcuts',
    { 'aria-label': 'Keyboard shortcuts', title: 'Keyboard shortcuts', onclick: showKeys },
    icon('keyboard'),
  ),
];

const topView = () =>
  h(
    'header.top',
    h(
      'div',
      h(
        'a.brand',
        { href: '#/', 'aria-label': 'Waltide' },
        h('img', { src: 'console/icon.svg', alt: '' }),
        h('span', 'Waltide'),
      ),
      isInside ? navigationView() : h('span.spacer'),
      h('button.quiet', { 'aria-label': 'Switch theme', title: 'Switch theme', onclick: switchTheme }, icon('theme')),
      accountView(() => openPage(true)),
    ),
  );

function shell() {
  const outage = isInside && status.data && status.error;
  return [
    h('button.skip.button', { onclick: focusMain }, 'Skip to content'),
    topView(),
    isInside && accountNewsView(),
    outage &&
      h(
        'div.outage',
        notice('bad', {
          message: `${outage.message}. This is how things stood at ${clock(status.at)}, and the console keeps trying`,
          fix: outage.fix,
        }),
      ),
    h('main', { key: visit, tabindex: -1, class: outage ? 'stale' : undefined }, page.view()),
    toastView(),
  ];
}

withStorage((storage) => (document.documentElement.dataset.theme = storage.getItem('theme') ?? ''));
addEventListener('keydown', onKey);
addEventListener('hashchange', () => {
  openPage();
  scrollTo(0, 0);
  queueMicrotask(focusMain);
});
sessionEvents.addEventListener('change', () => {
  // What was being asked of one user or role must not be confirmed by another.
  for (const dialog of document.querySelectorAll('dialog')) dialog.close();
  openPage();
});
watchSession();
mount(/** @type {Element} */ (document.getElementById('app')), shell);
