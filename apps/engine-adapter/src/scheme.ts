import { httpsFormOf } from '@turnout/protocol';
import { request } from 'undici';
import { describeNetworkError } from './engine-client';

/** OpenSSL's word for a reply that is not TLS. */
const NOT_TLS = /^ERR_SSL_(WRONG_VERSION_NUMBER|PACKET_LENGTH_TOO_LONG)$/;

/**
 * The URL of a worker whose address came without a scheme: http unless only https answers. Throws when neither does.
 * No key is sent here, nor after a guess, since it would go in the clear to a server that expects TLS.
 */
export async function findScheme(httpUrl: string, path: string, timeoutMs: number): Promise<string> {
  const plain = await statusOf(httpUrl + path, timeoutMs);
  // A proxy that expects TLS answers plain HTTP with a 400.
  if (typeof plain === 'number' && plain !== 400) return httpUrl;
  const httpsUrl = httpsFormOf(httpUrl);
  const secure = await statusOf(httpsUrl + path, timeoutMs);
  if (typeof secure === 'number') return httpsUrl;
  if (plain === 400 && NOT_TLS.test(secure.code ?? '')) return httpUrl;
  const overHttp = typeof plain === 'number' ? `status ${plain}` : describeNetworkError(plain);
  throw new Error(`over http: ${overHttp}; over https: ${describeNetworkError(secure)}`);
}

async function statusOf(url: string, timeoutMs: number): Promise<number | NodeJS.ErrnoException> {
  try {
    const { statusCode, body } = await request(url, { signal: AbortSignal.timeout(timeoutMs), reset: true });
    await body.dump();
    return statusCode;
  } catch (error) {
    return error as NodeJS.ErrnoException;
  }
}
