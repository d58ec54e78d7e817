// A hook's settings as the texts of a form, and as YAML. Keys that the form has no field for pass through unchanged.

/**
 * @import { Setting, Settings } from './types/preview.js'
 * @typedef {'from' | 'where' | 'becomes' | 'resolved' | 'cooldown' | 'batch' | 'url' | 'method' | 'headers' | 'body'
 *   | 'text' | 'email.from' | 'to' | 'cc' | 'bcc' | 'reply_to' | 'subject'} Field
 * @typedef {Record<Field, string> & {
 *   kind: string, ops: string[], initial: string, batchWait: string, others: Settings, targetOthers: Settings
 * }} Draft
 */

/** @type {Record<string, Field[]>} The fields under each kind's key, in the order of the form. */
const KIND_FIELDS = {
  webhook: ['url', 'method', 'headers', 'body'],
  slack: ['url', 'text'],
  email: ['url', 'email.from', 'to', 'cc', 'bcc', 'reply_to', 'subject', 'text'],
};
export const KINDS = Object.keys(KIND_FIELDS);

/** @param {string} kind */
export const fieldsOf = (kind) => KIND_FIELDS[kind] ?? [];

/** @type {Record<string, string>} The kind that alone takes each of these keys, which have no field. */
const KIND_OF_KEY = { secret: 'webhook', user: 'email', password: 'email', starttls: 'email' };

/** @param {Setting | undefined} value @returns {Settings} */
const mappingOf = (value) => (typeof value === 'object' && !Array.isArray(value) ? value : {});

/** @param {Setting | undefined} value */
const textOf = (value) => (typeof value === 'string' ? value : '');

/** @param {Setting | undefined} value */
const listOf = (value) => (Array.isArray(value) ? value : textOf(value) ? [textOf(value)] : []);

/** @param {Settings} settings @returns {Draft} */
export function draftOf(settings) {
  const kind = KINDS.find((each) => each in settings) ?? 'webhook';
  const { [kind]: target, from, ops, where, becomes, initial, resolved, cooldown, batch, ...others } = settings;
  const {
    url,
    method,
    headers,
    body,
    text,
    from: sender,
    to,
    cc,
    bcc,
    reply_to,
    subject,
    ...inner
  } = typeof target === 'string' ? { url: target } : mappingOf(target);
  // These can stand on the sink or inside its target, which wins.
  const {
    resolved: anyResolved = resolved,
    cooldown: anyCooldown = cooldown,
    batch: anyBatch = batch,
    ...targetOthers
  } = /** @type {Settings} */ (inner);
  return {
    kind,
    from: listOf(from).join(', '),
    ops: listOf(ops).map((op) => op.toLowerCase()),
    where: textOf(where),
    becomes: textOf(becomes),
    initial: textOf(initial),
    resolved: textOf(anyResolved),
    cooldown: textOf(anyCooldown),
    batch: anyBatch === undefined ? '' : textOf(anyBatch) || textOf(mappingOf(anyBatch).size) || '100',
    batchWait: textOf(mappingOf(anyBatch).wait),
    url: textOf(url),
    method: textOf(method),
    headers: Object.entries(mappingOf(headers))
      .map(([name, value]) => `${name}: ${textOf(value)}`)
      .join('\n'),
    body: textOf(body),
    text: textOf(text),
    'email.from': textOf(sender),
    to: listOf(to).join(', '),
    cc: listOf(cc).join(', '),
    bcc: listOf(bcc).join(', '),
    reply_to: listOf(reply_to).join(', '),
    subject: textOf(subject),
    others,
    targetOthers,
  };
}

/** @param {string} lines Each a name, a colon and a value. @returns {Record<string, string>} */
export function headersOf(lines) {
  const pairs = lines
    .split('\n')
    .filter((line) => line.trim())
    .map((line) => line.split(/:(.*)/).map((part) => part.trim()));
  return Object.fromEntries(pairs.map(([name, value]) => [name, value ?? '']));
}

/** @param {Settings} settings Without those that are empty. @returns {Settings} */
function filledIn(settings) {
  const trimmed = Object.entries(settings).map(([key, value]) => [
    key,
    typeof value === 'string' ? value.trim() : value,
  ]);
  return Object.fromEntries(trimmed.filter(([, value = '']) => Object.keys(value).length > 0));
}

/** @param {Draft} draft @returns {Settings} */
export function settingsOf(draft) {
  const { kind, ops, where, becomes, resolved, cooldown } = draft;
  const from = draft.from.split(',').flatMap((entry) => entry.trim() || []);
  const size = draft.batch.trim();
  const isWebhook = kind === 'webhook';
  const own = fieldsOf(kind).map((field) => [
    field === 'email.from' ? 'from' : field,
    field === 'headers' ? headersOf(draft.headers) : draft[field],
  ]);
  const others = Object.entries(draft.targetOthers).filter(([key]) => (KIND_OF_KEY[key] ?? kind) === kind);
  return {
    ...filledIn({
      from: from.length > 1 ? from : from.join(),
      ops,
      where,
      becomes,
      initial: draft.initial,
      resolved,
      cooldown,
      batch: !isWebhook ? '' : size && draft.batchWait ? { size, wait: draft.batchWait } : size,
      ...draft.others,
    }),
    [kind]: { url: '', ...filledIn(Object.fromEntries([...own, ...others])) },
  };
}

/** @param {string} text @param {RegExp} plain What needs no quotes in its place. */
function scalar(text, plain) {
  if (plain.test(text) && !/^null$/i.test(text)) return text;
  return /\p{Cc}/u.test(text) || (text.includes("'") && !/["\\]/.test(text))
    ? JSON.stringify(text)
    : `'${text.replaceAll("'", "''")}'`;
}

const WORD = /^\w[\w.-]*$/;
const PHRASE = /^(?!.*(: |:$))[\w$][\w${}()<>=.,:/*+ -]*$/;

/** @param {Settings} settings @param {string} indent @returns {string[]} */
function yamlLines(settings, indent) {
  return Object.entries(settings).flatMap(([key, value]) => {
    const start = `${indent}${scalar(key, WORD)}:`;
    if (Array.isArray(value)) return `${start} [${value.map((item) => scalar(item, WORD)).join(', ')}]`;
    if (typeof value !== 'string') return [start, ...yamlLines(value, `${indent}  `)];
    const isBlock = value.includes('\n') && !/[^\P{Cc}\n]/u.test(value);
    if (!isBlock) return `${start} ${scalar(value, PHRASE)}`;
    return [`${start} |-`, ...value.split('\n').map((line) => line && `${indent}  ${line}`)];
  });
}

/**
 * The sink as an entry of `sinks:`.
 * @param {string} name @param {Settings} settings
 */
export const yamlOf = (name, settings) => yamlLines({ [name]: settings }, '  ').join('\n');
