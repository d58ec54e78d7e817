// A key, a value, a header or a column's value: on one line, or in full.

import { bytesOf, escaped, hex, hexDump, textOf } from '../lib/bytes.js';
import { h } from '../lib/dom.js';
import { bytes, clip } from '../lib/format.js';
import { parseExact, printExact } from '../lib/json.js';
import { button } from './parts.js';

/**
 * @import { Child } from '../lib/dom.js'
 * @import { Bytes } from '../lib/types.js'
 * @typedef {'decoded' | 'raw' | 'hex'} Mode
 * @typedef {{ length: number, draw: (from: number, to: number) => Child, isDump?: boolean }} Rendering
 */

/** The bytes or characters that are drawn at a time. A browser takes seconds to lay out megabytes. */
const PART_LENGTH = 1 << 16;
const BRIEF_BYTES = 24;
const NARROW = matchMedia('(width < 600px)');

/** What leaves no mark on a screen, or turns the text after it around. */
const INVISIBLE = /([\p{Cc}\p{Cf}\p{Zl}\p{Zp}]+)/u;
/** The same, less tabs, line ends, and the joiners that scripts and emoji need. */
const UNEXPECTED = /((?:(?![\t\n\u200c]|\u200d)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}])+)/u;
const ESCAPES = new Map([
  ['\t', '\\t'],
  ['\n', '\\n'],
  ['\r', '\\r'],
]);

/**
 * What is not a value is set apart from any text that a record could hold.
 * @param {string} text
 */
export const remark = (text) => h('i.remark', text);

/** @param {string} character */
const escapeOf = (character) => ESCAPES.get(character) ?? `\\u{${character.codePointAt(0)?.toString(16)}}`;

/** @param {string} text @param {RegExp} hidden Captures what is to be spelled out. */
const marked = (text, hidden) =>
  text
    .split(hidden)
    .map((run, at) =>
      at % 2 === 0
        ? run
        : h('span.escape', { class: run.includes('\n') ? 'line-end' : undefined }, Array.from(run, escapeOf).join('')),
    );

/**
 * Text on one line, with an ellipsis if there is more.
 * @param {string} text @param {number} most
 */
export const briefText = (text, most) =>
  text === '' ? remark('empty') : h('bdi', marked(clip(text, most), INVISIBLE));

/** @param {Bytes | null} content */
export function brief(content, most = 200) {
  if (!content) return remark('null');
  const text = textOf(content);
  if (text !== undefined) return briefText(text, most);
  return [remark('hex '), hex(bytesOf(content).subarray(0, BRIEF_BYTES)), content.bytes > BRIEF_BYTES && '…'];
}

/** @param {string} text @param {RegExp} hidden @returns {Rendering} */
function textRendering(text, hidden) {
  /** A part does not end within a surrogate pair. @param {number} at */
  const between = (at) => ((text.codePointAt(at - 1) ?? 0) > 0xffff ? at + 1 : at);
  return { length: text.length, draw: (from, to) => marked(text.slice(between(from), between(to)), hidden) };
}

/** @param {Bytes} content @param {Mode | 'text'} mode @returns {Rendering} */
function renderingOf(content, mode) {
  if (mode === 'text') return textRendering(content.text ?? '', UNEXPECTED);
  const text = mode === 'hex' ? undefined : textOf(content);
  if (text !== undefined && mode === 'raw') return textRendering(text, INVISIBLE);
  if (text !== undefined) {
    const json = content.cut ? undefined : parseExact(text);
    return textRendering(json === undefined ? text : printExact(json, ''), UNEXPECTED);
  }
  const all = bytesOf(content);
  if (mode === 'raw') return { length: all.length, draw: (from, to) => escaped(all.subarray(from, to)) };
  return { length: all.length, draw: (from, to) => hexDump(all, from, to, NARROW.matches ? 8 : 16), isDump: true };
}

/**
 * The part of each content that is in view. Every poll redraws the page, so it is rendered only once.
 * @type {WeakMap<Bytes, { mode: string, rendering: Rendering, part: number, narrow?: boolean, drawn?: Child }>}
 */
const inView = new WeakMap();

/**
 * All of a content, a part at a time if it is long. The mode 'text' is for what is known to be text, and is not JSON to
 * be laid out.
 * @param {Bytes | null} content @param {Mode | 'text'} [mode]
 */
export function contentView(content, mode = 'decoded', className = 'content') {
  if (!content || content.bytes === 0) return h('p', { class: className }, brief(content));
  const known = inView.get(content);
  const view = known?.mode === mode ? known : { mode, rendering: renderingOf(content, mode), part: 0 };
  inView.set(content, view);
  if (view.narrow !== NARROW.matches) Object.assign(view, { narrow: NARROW.matches, drawn: undefined });
  view.drawn ??= view.rendering.draw(view.part * PART_LENGTH, (view.part + 1) * PART_LENGTH);
  const parts = Math.ceil(view.rendering.length / PART_LENGTH);
  /** @param {string} label @param {number} part */
  const turn = (label, part) => {
    const possible = part !== view.part && part >= 0 && part < parts;
    return button(label, () => possible && Object.assign(view, { part, drawn: undefined }), {
      'aria-disabled': !possible,
    });
  };
  const classes = `${className}${view.rendering.isDump ? ' dump' : ''}${parts > 1 ? ' long' : ''}`;
  return [
    h('pre', { class: classes, key: view.part, tabindex: parts > 1 ? 0 : undefined }, view.drawn),
    parts > 1 &&
      h(
        'p.parts',
        h('span', `Part ${view.part + 1} of ${parts}`),
        turn('First', 0),
        turn('Previous', view.part - 1),
        turn('Next', view.part + 1),
        turn('Last', parts - 1),
      ),
    content.cut && h('p.cut', remark(`cut after ${bytes(bytesOf(content).length)} of ${bytes(content.bytes)}`)),
  ];
}
