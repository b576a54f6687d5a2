import type { Config } from '@turnout/config';
import type { Provider } from '@turnout/protocol';
import { type Dispatcher, Pool } from 'undici';
import { joinPath, withCredentials } from './providers/addressing';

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
    readonly provider: () => Provider | undefined = () => undefined,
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

  post(
    path: string,
    headers: Record<string, string>,
    body: Buffer,
    handler: Dispatcher.DispatchHandler,
    key = this.key(),
  ): void {
    this.pool.dispatch({ method: 'POST', ...this.address(path, headers, key), body }, handler);
  }

  async get(path: string, signal: AbortSignal): Promise<MetadataReply> {
    const request = { method: 'GET', ...this.address(path, {}, this.key()), signal };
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

  private address(
    path: string,
    headers: Record<string, string>,
    key: string | undefined,
  ): { path: string; headers: Record<string, string> } {
    const provider = this.provider();
    return { path: joinPath(this.basePath, path, provider), headers: withCredentials(headers, key, provider) };
  }
}

/** A network error in a few words. */
export function describeNetworkError(error: unknown): string {
  const { code, name, message } = error as Partial<NodeJS.ErrnoException>;
  if (name === 'TimeoutError') return 'no answer in time';
  return message || (code ?? 'unknown error');
}
