import type { Config } from '@turnout/config';
import { type Dispatcher, Pool } from 'undici';

const MAX_METADATA_BYTES = 8 * 2 ** 20;

export interface MetadataReply {
  readonly status: number;
  readonly text: string;
}

/** One worker's connections and key. It follows no redirect, so the key goes to this origin and nowhere else. */
export class EngineClient {
  private readonly pool: Pool;
  private readonly basePath: string;

  constructor(
    readonly url: string,
    readonly key: () => string | undefined,
    config: Config,
  ) {
    const { origin } = new URL(url);
    const idleMs = config.upstream_pool_idle_timeout_secs * 1000;
    this.basePath = url.slice(origin.length);
    this.pool = new Pool(origin, {
      connectTimeout: config.connect_timeout_secs * 1000,
      keepAliveTimeout: idleMs,
      keepAliveMaxTimeout: idleMs,
      // Calls keep their own timers, which tell a long prefill from a stalled reply.
      headersTimeout: 0,
      bodyTimeout: 0,
    });
  }

  post(path: string, headers: Record<string, string>, body: Buffer, handler: Dispatcher.DispatchHandler): void {
    this.pool.dispatch({ method: 'POST', path: this.basePath + path, headers: this.withKey(headers), body }, handler);
  }

  async get(path: string, signal: AbortSignal): Promise<MetadataReply> {
    const request = { method: 'GET', path: this.basePath + path, headers: this.withKey({}), signal };
    const { statusCode, body } = await this.pool.request(request);
    const chunks: Buffer[] = [];
    let byteCount = 0;
    for await (const chunk of body as AsyncIterable<Buffer>) {
      byteCount += chunk.length;
      if (byteCount > MAX_METADATA_BYTES) throw new Error(`GET ${path} sent more than ${MAX_METADATA_BYTES} bytes`);
      chunks.push(chunk);
    }
    return { status: statusCode, text: Buffer.concat(chunks).toString() };
  }

  async getJson(path: string, signal: AbortSignal): Promise<unknown> {
    const { status, text } = await this.get(path, signal);
    if (status !== 200) throw new Error(`GET ${path} answered ${status}`);
    try {
      return JSON.parse(text);
    } catch {
      throw new Error(`GET ${path} did not answer with JSON`);
    }
  }

  /** Calls in flight run to their end. */
  retire(): void {
    this.pool.close(() => undefined);
  }

  private withKey(headers: Record<string, string>): Record<string, string> {
    const key = this.key();
    return key === undefined ? headers : { ...headers, authorization: `Bearer ${key}` };
  }
}

/** A network error in a few words. */
export function describeNetworkError(error: unknown): string {
  const { code, name, message } = error as Partial<NodeJS.ErrnoException>;
  if (name === 'TimeoutError') return 'no answer in time';
  return message || (code ?? 'unknown error');
}
