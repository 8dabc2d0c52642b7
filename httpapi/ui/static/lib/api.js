import { setTicket, ticket } from './session.js';

/** A failed request, with the broker's reason as its message. */
export class Refusal extends Error {
  /** @param {string} reason @param {number} [status] 0 if there was no answer */
  constructor(reason, status = 0) {
    super(reason);
    this.status = status;
  }
}

/** @param {unknown} error */
export const asRefusal = (error) => (error instanceof Refusal ? error : new Refusal(error instanceof Error ? error.message : String(error)));

/**
 * A template tag that makes each value one path segment. Names made of dots are padded: see dots.go.
 * @param {TemplateStringsArray} parts @param {string[]} names
 */
export const path = (parts, ...names) => String.raw(parts, ...names.map((name) => encodeURIComponent(name).replace(/^\.+$/, '..$&')));

/** @param {string} name */
export const exchangeName = (name) => name || 'amq.default';

/** @param {Record<string, string | number | boolean | undefined>} params those that are empty are left out */
export function query(params) {
  const given = Object.entries(params).filter(([, value]) => value);
  return given.length ? `?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}` : '';
}

/**
 * URLs are relative, so that the page works under a reverse proxy's prefix.
 * @param {string} url @param {RequestInit & {headers?: Record<string, string>}} [init]
 * @returns {Promise<Response>}
 */
export async function request(url, init = {}) {
  const used = ticket;
  const headers = { Authorization: `Bearer ${used?.token}`, ...(url.includes('/...') && { 'Warren-Padded-Dots': '1' }), ...init.headers };
  const response = await fetch(url, { ...init, headers, cache: 'no-store' }).catch(() => {
    throw new Refusal('The broker does not answer.');
  });
  if (response.ok) return response;
  if (response.status === 401 && used && used === ticket) {
    // A missing right is 401 too. Only a dead ticket cannot ask who it is.
    if (url === 'api/whoami') setTicket(null, true);
    else await request('api/whoami').catch(() => {});
  }
  /** @type {{reason?: string, detail?: string}} */
  const problem = await response.json().catch(() => ({}));
  throw new Refusal(problem.reason ?? problem.detail ?? `The broker answered ${response.status} ${response.statusText}`, response.status);
}

/** @template T @param {string} url @returns {Promise<T>} */
export const get = async (url) => (await request(url, { signal: AbortSignal.timeout(20_000) })).json();

/** @param {string} method @param {string} url @param {object} body */
const send = (method, url, body) => request(url, { method, body: JSON.stringify(body), headers: { 'Content-Type': 'application/json' } });

/** @param {string} url @param {object} body */
export const put = (url, body) => send('PUT', url, body);

/** @param {string} url @param {object} body */
export const post = (url, body) => send('POST', url, body);

/** @param {string} url */
export const remove = (url) => request(url, { method: 'DELETE' });

/**
 * A PUT that refuses to replace what is there.
 * @param {string} url @param {object} body
 */
export async function create(url, body) {
  const taken = await get(url).catch((/** @type {Refusal} */ error) => (error.status === 404 ? false : Promise.reject(error)));
  if (taken) throw new Refusal('That name is taken.');
  await put(url, body);
}

/** Text as UTF-8, one character a byte, which is how fetch and btoa take bytes. @param {string} text */
export const headerBytes = (text) => String.fromCharCode(...new TextEncoder().encode(text));

/** @param {string} name @param {string} password */
export async function signIn(name, password) {
  const basic = btoa(headerBytes(`${name}:${password}`));
  const response = await request('api/warren/login', { method: 'POST', headers: { Authorization: `Basic ${basic}` } });
  setTicket(await response.json());
}
