import { GatewayError, type Rpc, rpcFailureSchema } from '@turnout/protocol';
import type { Bus } from '../bus';
import { decodeMessage, encodeMessage } from '../json';

const DEFAULT_TIMEOUT_MS = 5_000;

export interface CallOptions {
  readonly timeoutMs?: number;
  readonly traceparent?: string | undefined;
}

/** Rejects with the handler's `GatewayError`, or with a `BusError` when no handler answered. */
export async function callRpc<Request extends object, Reply extends object>(
  bus: Bus,
  rpc: Rpc<Request, Reply>,
  request: Request,
  { timeoutMs = DEFAULT_TIMEOUT_MS, traceparent }: CallOptions = {},
): Promise<Reply> {
  const headers = traceparent ? { traceparent } : undefined;
  return readReply(rpc, (await bus.request(rpc.subject, encodeMessage(request), { timeoutMs, headers })).data);
}

export function readReply<Reply extends object>(rpc: Pick<Rpc<object, Reply>, 'reply'>, data: Buffer): Reply {
  const reply = decodeMessage(data);
  if (typeof reply !== 'object' || reply === null || !('error' in reply)) return rpc.reply.parse(reply);
  const { code, message, param, retry_after_ms } = rpcFailureSchema.parse(reply).error;
  throw new GatewayError(code, message, { param, retryAfterMs: retry_after_ms });
}
