import { request } from 'undici';

/**
 * The URL of a worker whose address came without a scheme: http unless only https answers.
 * No key is sent, since it would go in the clear to a server that expects TLS.
 */
export async function findScheme(httpUrl: string, path: string, timeoutMs: number): Promise<string> {
  // A proxy that expects TLS answers plain HTTP with a 400.
  if (((await statusOf(httpUrl + path, timeoutMs)) ?? 400) !== 400) return httpUrl;
  const httpsUrl = httpsFormOf(httpUrl);
  return (await statusOf(httpsUrl + path, timeoutMs)) === undefined ? httpUrl : httpsUrl;
}

/** The same host, port and path. */
export function httpsFormOf(httpUrl: string): string {
  const { hostname, port, origin } = new URL(httpUrl);
  return new URL(`https://${hostname}:${port || 80}`).origin + httpUrl.slice(origin.length);
}

async function statusOf(url: string, timeoutMs: number): Promise<number | undefined> {
  try {
    const { statusCode, body } = await request(url, { signal: AbortSignal.timeout(timeoutMs), reset: true });
    await body.dump();
    return statusCode;
  } catch {
    return undefined;
  }
}
