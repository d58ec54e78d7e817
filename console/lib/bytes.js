/** @import { Bytes } from './types.js' */

/** Text has no control characters but tabs and line ends. */
const CONTROL = /[^\P{Cc}\t\n\r]/u;
/** A protobuf message starts with the byte of a line end, so text that starts with one must go on as JSON does. */
const TAG_AT_START = /^[\t\n\r](?!\s*[[{]\s*["[\]{}])/;

/**
 * The content as text, unless it is binary. Much binary data is valid UTF-8 too, such as 00 00 00 2a.
 * @param {Bytes} content
 */
export const textOf = ({ text }) =>
  text === undefined || CONTROL.test(text) || TAG_AT_START.test(text) ? undefined : text;

/** @type {WeakMap<Bytes, Uint8Array<ArrayBuffer>>} */
const decoded = new WeakMap();

/**
 * The bytes that are here, which are not all if the content is cut.
 * @param {Bytes} content
 */
export function bytesOf(content) {
  let bytes = decoded.get(content);
  if (bytes) return bytes;
  if (content.text === undefined) {
    const raw = atob(content.base64 ?? '');
    bytes = new Uint8Array(raw.length).map((_, at) => raw.charCodeAt(at));
  } else {
    bytes = new TextEncoder().encode(content.text);
  }
  decoded.set(content, bytes);
  return bytes;
}

/** @param {string} text @returns {Bytes} */
export const contentOf = (text) => ({ bytes: new TextEncoder().encode(text).length, cut: false, text });

/** @param {number} byte */
const hexOfByte = (byte) => byte.toString(16).padStart(2, '0');

/** @param {Uint8Array} bytes @param {(byte: number) => string} other Spells what is not printable ASCII. */
const ascii = (bytes, other) =>
  Array.from(bytes, (byte) => (byte >= 0x20 && byte < 0x7f ? String.fromCharCode(byte) : other(byte)));

/** @param {Uint8Array} bytes */
export const hex = (bytes) => Array.from(bytes, hexOfByte).join(' ');

/**
 * As in a C string: \x00 for a byte that is not printable ASCII, and \\ for a backslash.
 * @param {Uint8Array} bytes
 */
export const escaped = (bytes) =>
  ascii(bytes, (byte) => `\\x${hexOfByte(byte)}`)
    .map((each) => (each === '\\' ? '\\\\' : each))
    .join('');

/**
 * Lines of an offset, `width` bytes in hexadecimal, and the same in ASCII.
 * @param {Uint8Array} bytes @param {number} from @param {number} to @param {number} width
 */
export function hexDump(bytes, from, to, width) {
  const digits = Math.max((bytes.length - 1).toString(16).length, 4);
  const lines = [];
  for (let at = from; at < Math.min(to, bytes.length); at += width) {
    const line = bytes.subarray(at, at + width);
    const letters = ascii(line, () => '.').join('');
    lines.push(`${at.toString(16).padStart(digits, '0')}  ${hex(line).padEnd(3 * width - 1)}  ${letters}`);
  }
  return lines.join('\n');
}
