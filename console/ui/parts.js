import { h } from '../lib/dom.js';
import { status } from '../lib/feed.js';
import { UNKNOWN, clock, count, sentence } from '../lib/format.js';
import { icon } from './icons.js';

/**
 * @import { Child, Props } from '../lib/dom.js'
 * @import { Feed } from '../lib/feed.js'
 * @import { Tone } from '../lib/types.js'
 * @import { Icon } from './icons.js'
 * @typedef {{ title: string, view: () => Child }} Page
 */

/** @param {Tone} tone @param {string} text */
export const badge = (tone, text) => h('span.badge', { class: tone }, text);

/**
 * A name that wraps between its words. Names are never cut short, since they often differ only at the end.
 * @param {string} name
 */
export const nameView = (name) => name.split(/(?<=[._:/])(?![._:/])/).map((word, at) => [at > 0 && h('wbr'), word]);

/** @param {string} href @param {Child} text */
export const link = (href, text) => h('a', { href }, typeof text === 'string' ? nameView(text) : text);

/**
 * A sum, which is marked if it leaves out parts that are unknown. A partial sum of nothing says nothing.
 * @param {number | null | undefined} value
 * @param {boolean} partial
 */
export function total(value, partial, format = count) {
  if (!partial || value === null || value === undefined) return format(value);
  return value === 0 ? UNKNOWN : [h('span.bound', 'at least '), format(value)];
}

/** @param {string} label @param {() => unknown} onclick @param {Props & { icon?: Icon }} [more] */
export function button(label, onclick, { icon: name, ...props } = {}) {
  return h('button.button', { type: 'button', onclick, ...props }, name && icon(name), label);
}

/**
 * Messages put commands between backticks.
 * @param {string} text
 */
export const prose = (text) => text.split(/`([^`]*)`/).map((part, at) => (at % 2 === 1 ? h('code', part) : part));

/**
 * @param {Tone} tone
 * @param {{ message: string, fix?: string }} what
 * @param {{ lead?: Child, action?: Child }} [more]
 */
export function notice(tone, { message, fix }, { lead, action } = {}) {
  return h(
    'div.notice',
    { class: tone, role: tone === 'bad' ? 'alert' : 'status' },
    icon(tone),
    h('div', h('p', lead, prose(sentence(message))), fix && h('p.fix', h('b', 'Fix: '), prose(fix))),
    action,
  );
}

/** @param {Icon} name @param {string} title @param {string} [advice] @param {Child} [action] */
export const empty = (name, title, advice, action) =>
  h('div.empty', icon(name), h('h3', title), advice && h('p', prose(advice)), action);

/** @param {string} title @param {Child} content @param {Child} [tools] */
export const panel = (title, content, tools) =>
  h('section.panel', { key: title, 'aria-label': title }, h('header', h('h2', title), tools), content);

/** @param {string} label @param {Child} value @param {Child} [note] @param {Tone} [tone] */
export const figure = (label, value, note, tone) =>
  h(
    'div.figure',
    { class: tone, role: 'group', 'aria-label': label },
    h('span.label', label),
    h('strong', value),
    h('span.note', note),
  );

/**
 * @param {string} title
 * @param {{ trail?: [string, string], beside?: Child, below?: Child[], tools?: Child }} [more]
 */
export function heading(title, { trail, beside, below, tools } = {}) {
  return h(
    'header.heading',
    h(
      'div',
      trail && h('p.trail', link(trail[0], trail[1]), ' /'),
      h('div.title', h('h1', nameView(title)), beside),
      below &&
        h(
          'p.facts',
          below.filter(Boolean).map((fact) => h('span', fact)),
        ),
    ),
    tools && h('div.tools', tools),
  );
}

/** @param {number} share From 0 to 1. @param {string} label */
export function progress(share, label) {
  const percent = Math.floor(100 * Math.min(share, 1));
  return h(
    'div.progress',
    { role: 'progressbar', 'aria-label': label, 'aria-valuenow': percent },
    h('div', { style: { width: `${percent}%` } }),
  );
}

export const loading = () =>
  h('div.loading', { role: 'status', 'aria-label': 'Loading' }, h('div'), h('div'), h('div'));

/**
 * Shows what a feed holds. Old data is never shown without a word that it is old.
 * @template T
 * @param {Feed<T>} feed @param {(data: T) => Child} view
 */
export function loaded(feed, view) {
  const { data, error } = feed;
  const retry = button('Try again', () => feed.refresh());
  if (data === undefined) return error ? notice('bad', error, { action: retry }) : loading();
  // The top of the page already says when the status cannot be had.
  const told = error === status.error || (error?.status === 0 && status.error?.status === 0);
  const stale = error &&
    !told && { message: `${error.message}. This is how it stood at ${clock(feed.at)}`, fix: error.fix };
  return [stale && notice('warn', stale, { action: retry }), view(data)];
}
