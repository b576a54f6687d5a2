import type { Provider } from '@turnout/protocol';

/** The version that translated requests are written for. A client's own request keeps the version it names. */
const ANTHROPIC_VERSION = '2023-06-01';
const VERSIONED_BASE = /\/v\d+\w*(\/openai)?$/;

/** Adds the key in the header that its provider reads. Engines take a bearer token, as OpenAI does. */
export function withCredentials(
  headers: Record<string, string>,
  key: string | undefined,
  provider: Provider | undefined,
): Record<string, string> {
  const versioned = provider === 'anthropic' ? { 'anthropic-version': ANTHROPIC_VERSION, ...headers } : headers;
  if (key === undefined) return versioned;
  if (provider === 'anthropic') return { ...versioned, 'x-api-key': key };
  if (provider === 'gemini') return { ...headers, 'x-goog-api-key': key };
  return Object.assign({}, headers, { authorization: `Bearer ${key}` });
}

/** A provider's base URL may end in a version of its own, such as `/v1beta` or `/v4`, which replaces the path's. */
export function joinPath(basePath: string, path: string, provider: Provider | undefined): string {
  return basePath + (provider && VERSIONED_BASE.test(basePath) ? path.replace(/^\/v1(beta)?/, '') : path);
}
