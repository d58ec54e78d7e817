const TIMEOUT_MS = { GET: 10_000, POST: 60_000 };
const SESSION_PATHS = ['session', 'sign-in', 'sign-out'];

/** What went wrong, with the advice that came with it. A `status` of zero means that no answer came. */
export class ApiError extends Error {
  /** @param {string} message */
  constructor(message, fix = '', status = 0) {
    super(message);
    this.fix = fix;
    this.status = status;
  }

  /** @param {unknown} thrown */
  static of(thrown) {
    return thrown instanceof ApiError ? thrown : new ApiError(String(thrown));
  }
}

/** @type {() => Promise<unknown>} */
let refusalListener = () => Promise.resolve();

/**
 * Has `listener` run when the node refuses the user, before the request fails.
 * @param {() => Promise<unknown>} listener
 */
export const onRefusal = (listener) => (refusalListener = listener);

/**
 * The text of a route's answer. Paths are relative, so that a proxy can serve the console under a prefix.
 * @param {'GET' | 'POST'} method @param {string} path @param {object} [body]
 */
export async function call(method, path, body) {
  let response;
  let text;
  try {
    response = await fetch(`v1/${path}`, {
      method,
      // The first keeps the node from having the browser prompt for a password.
      headers: { 'X-Requested-With': 'waltide-console', ...(body && { 'Content-Type': 'application/json' }) },
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(TIMEOUT_MS[method]),
    });
    text = await response.text();
  } catch {
    throw new ApiError('this node does not answer', 'check that it is running and can be reached');
  }
  if (response.ok) return text;
  if ([401, 403].includes(response.status) && !SESSION_PATHS.includes(path)) {
    await refusalListener();
    if (response.status === 401) throw new ApiError('you are not signed in', 'sign in, and try again', response.status);
  }
  const isJson = response.headers.get('Content-Type')?.startsWith('application/json');
  const { error, fix } = isJson ? JSON.parse(text) : { error: '', fix: '' };
  throw new ApiError(error || `the answer was ${response.status} ${response.statusText}`, fix, response.status);
}

/**
 * @template T
 * @param {string} path
 * @param {Record<string, string>} [query]
 * @returns {Promise<T>}
 */
export async function get(path, query) {
  return JSON.parse(await call('GET', query ? `${path}?${new URLSearchParams(query)}` : path));
}

/**
 * @template T
 * @param {string} path
 * @param {object} body
 * @returns {Promise<T>}
 */
export async function post(path, body) {
  return JSON.parse(await call('POST', path, body));
}
