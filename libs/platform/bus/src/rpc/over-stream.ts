import { GatewayError, type Rpc } from '@turnout/protocol';
import { BusError } from '../bus';
import type { FrameStream } from '../frames/frame-stream';
import type { StreamEndpoint } from '../frames/stream-endpoint';
import { encodeMessage } from '../json';
import { type CallOptions, readReply } from './call';

const DEFAULT_TIMEOUT_MS = 30_000;

/** `callRpc` for a request or reply that does not fit in one message. `peer` must be an `RpcStreamServer`. */
export async function callRpcOverStream<Request extends object, Reply extends object>(
  endpoint: StreamEndpoint,
  peer: string,
  rpc: Rpc<Request, Reply>,
  request: Request,
  { timeoutMs = DEFAULT_TIMEOUT_MS, traceparent }: CallOptions = {},
): Promise<Reply> {
  let timer: NodeJS.Timeout | undefined;
  const reply = new Promise<Buffer>((resolve, reject) => {
    const chunks: Buffer[] = [];
    const stream: FrameStream = endpoint.open(
      peer,
      { subject: rpc.subject, traceparent, deadline_ms: Date.now() + timeoutMs },
      {
        data: (bytes) => {
          chunks.push(bytes);
          stream.consumed(bytes.length);
        },
        end: () => resolve(Buffer.concat(chunks)),
        failed: ({ code, message }) =>
          reject(
            code === 'too_large'
              ? new GatewayError('request_too_large', message)
              : new BusError('timeout', message, { cause: code }),
          ),
      },
    );
    timer = setTimeout(() => stream.fail({ code: 'cancelled', message: `${peer} did not answer in time` }), timeoutMs);
    stream.write(encodeMessage(request));
    stream.end();
  });
  return readReply(rpc, await reply.finally(() => clearTimeout(timer)));
}

/** Whether `callRpcOverStream` failed because its peer stopped. */
export const isPeerLost = (error: unknown): boolean => error instanceof BusError && error.cause === 'peer_lost';
