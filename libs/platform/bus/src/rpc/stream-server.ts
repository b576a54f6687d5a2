import { z } from 'zod';
import type { Bus, BusLog } from '../bus';
import type { FrameStream, StreamListener } from '../frames/frame-stream';
import { StreamEndpoint } from '../frames/stream-endpoint';
import { decodeMessage, encodeMessage } from '../json';
import { toFailure } from './bus-transport';
import { LateCalls } from './late-calls';

const MOST_REQUEST_BYTES = 128 * 2 ** 20;

const headSchema = z.object({
  subject: z.string(),
  traceparent: z.string().optional(),
  /** Older callers send none. */
  deadline_ms: z.number().optional(),
});
export type StreamedCallHead = z.infer<typeof headSchema>;

/** Answers `callRpcOverStream` under one name. */
export class RpcStreamServer {
  private readonly endpoint: StreamEndpoint;
  private readonly lateCalls = new LateCalls();

  constructor(
    bus: Bus,
    name: string,
    log: BusLog,
    private readonly handle: (head: StreamedCallHead, request: unknown) => Promise<object>,
  ) {
    this.endpoint = new StreamEndpoint(bus, name, log, (head, stream) => this.accept(head, stream));
  }

  async close(): Promise<void> {
    this.lateCalls.close();
    await this.endpoint.close();
  }

  private accept(head: unknown, stream: FrameStream): StreamListener {
    const chunks: Buffer[] = [];
    let byteCount = 0;
    return {
      data: (bytes) => {
        byteCount += bytes.length;
        chunks.push(bytes);
        if (byteCount <= MOST_REQUEST_BYTES) stream.consumed(bytes.length);
        else stream.reset({ code: 'too_large', message: `a call on the bus may hold ${MOST_REQUEST_BYTES} bytes` });
      },
      end: () => void this.answer(head, Buffer.concat(chunks.splice(0)), stream),
      failed: () => chunks.splice(0),
    };
  }

  private async answer(rawHead: unknown, request: Buffer, stream: FrameStream): Promise<void> {
    let reply: object;
    try {
      const head = headSchema.parse(rawHead);
      if (this.lateCalls.isLate(head.deadline_ms ?? Infinity))
        return stream.reset({ code: 'cancelled', message: 'the call is past its deadline' });
      reply = await this.handle(head, decodeMessage(request));
    } catch (error) {
      reply = toFailure(error);
    }
    stream.write(encodeMessage(reply));
    stream.end();
  }
}
