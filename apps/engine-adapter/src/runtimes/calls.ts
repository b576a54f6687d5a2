import { engineErrorMessage } from '@turnout/dialects';
import { GatewayError } from '@turnout/protocol';
import type { z } from 'zod';
import type { Engine } from './runtime';

/** The first of `paths` that answers in the expected shape, for what an engine may well not offer. */
export async function tryJson<T>(
  { client, signal }: Engine,
  schema: z.ZodType<T>,
  ...paths: string[]
): Promise<T | undefined> {
  for (const path of paths) {
    const { data } = schema.safeParse(await client.getJson(path, signal).catch(() => undefined));
    if (data !== undefined) return data;
  }
  return undefined;
}

/** Posts an order. `whenMissing` says how to turn the route on, for an engine that lacks it. */
export async function order(
  { client, signal }: Engine,
  path: string,
  body: object,
  whenMissing?: string,
): Promise<string> {
  const { status, text } = await client.postJson(path, body, signal);
  if (status < 300) return text;
  // FastAPI's own 404, as against an engine's word that it found no such adapter.
  const missing = status === 501 || (status === 404 && /^(\{"detail":\s*"Not Found"\}|\{\})?$/.test(text.trim()));
  if (missing && whenMissing) throw new GatewayError('invalid_request', whenMissing);
  const message = `the engine answered ${status}: ${engineErrorMessage(Buffer.from(client.withoutKey(text)))}`;
  throw new GatewayError(status < 500 ? 'invalid_request' : 'upstream_failed', message);
}
