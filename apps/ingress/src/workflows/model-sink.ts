import { engineErrorMessage, statusOfStreamError } from '@turnout/dialects';
import { ERROR_KINDS, type ErrorCode, GatewayError } from '@turnout/protocol';
import type { ModelReply } from '@turnout/workflow';
import { COUNTED_STEP_BYTES, need, type RequestMemory } from '../request/memory';
import type { ReplyHeaders, ReplySink } from '../request/reply-sink';
import { readWholeReply, StreamedReply } from './model-reply';
import type { ReplyWriter } from './reply-writer';

const MOST_REPLY_BYTES = 32 * 2 ** 20;
/** A chunk's framing is many times its text, and is not kept. */
const MOST_STREAM_BYTES = 256 * 2 ** 20;

/** An inner call's error reply, which the client gets as it is. Its message may quote the prompt: never log it. */
export class ModelRefusal extends Error {
  constructor(
    readonly status: number,
    readonly headers: ReplyHeaders,
    readonly body: Buffer,
  ) {
    super(engineErrorMessage(body));
  }

  /** For a stream that has started, and so can carry only an event. */
  toGatewayError(): GatewayError {
    const own = this.headers['x-turnout-error'] ?? '';
    const fallback =
      this.status === 429 ? 'rate_limit_exceeded' : this.status < 500 ? 'invalid_request' : 'upstream_failed';
    return new GatewayError(Object.hasOwn(ERROR_KINDS, own) ? (own as ErrorCode) : fallback, this.message);
  }
}

/** Takes the reply to one inner call. Given a `writer`, it passes streamed text on to the client, at the client's pace. */
export class ModelSink implements ReplySink {
  status: number | undefined;
  gone = false;
  headers: ReplyHeaders = {};
  adjusted: string | undefined;
  readonly reply: Promise<ModelReply>;
  private resolve!: (reply: ModelReply) => void;
  private reject!: (error: unknown) => void;
  private streamed: StreamedReply | undefined;
  private readonly chunks: Buffer[] = [];
  private byteCount = 0;
  private clientKeepsUp = true;
  private readonly goneListeners = new Set<() => void>();

  constructor(
    signal: AbortSignal,
    private readonly writer?: ReplyWriter,
    private readonly memory?: RequestMemory,
  ) {
    const cancel = (): void => this.leave(signal.reason);
    signal.addEventListener('abort', cancel);
    this.reply = new Promise<ModelReply>((resolve, reject) => {
      [this.resolve, this.reject] = [resolve, reject];
    }).finally(() => signal.removeEventListener('abort', cancel));
  }

  addHeaders(headers: ReplyHeaders): void {
    this.adjusted = headers['x-turnout-adjusted'] ?? this.adjusted;
  }

  get started(): boolean {
    return this.status !== undefined;
  }

  send(status: number, headers: ReplyHeaders, body: Buffer): void {
    this.status = status;
    this.headers = headers;
    if (status >= 300) return this.reject(new ModelRefusal(status, headers, body));
    this.attempt(() => {
      // The run keeps each reply until it ends.
      if (body.length >= COUNTED_STEP_BYTES) need(this.memory, body.length);
      this.resolve(readWholeReply(body));
    });
  }

  start(status: number, headers: ReplyHeaders): void {
    this.status = status;
    this.headers = headers;
    if (!/^text\/event-stream/i.test(headers['content-type'] ?? '')) return;
    this.streamed = new StreamedReply((delta, logprobs) => {
      if (this.writer) this.clientKeepsUp = this.writer.text(delta, logprobs);
    });
  }

  write(bytes: Buffer): boolean {
    this.clientKeepsUp = true;
    this.attempt(() => {
      const mostBytes = this.streamed ? MOST_STREAM_BYTES : MOST_REPLY_BYTES;
      this.byteCount += bytes.length;
      if (this.byteCount > mostBytes) {
        throw new GatewayError('upstream_failed', `A model's reply is longer than ${mostBytes} bytes`, {
          curable: false,
        });
      }
      if (this.streamed) return this.streamed.push(bytes);
      need(this.memory, bytes.length);
      this.chunks.push(bytes);
    });
    return this.clientKeepsUp;
  }

  end(bytes?: Buffer): void {
    if (bytes) this.write(bytes);
    this.attempt(() => {
      const { streamed } = this;
      if (!streamed?.errorData) return this.resolve(streamed?.finish() ?? readWholeReply(Buffer.concat(this.chunks)));
      const status = statusOfStreamError((JSON.parse(streamed.errorData) as { error: unknown }).error);
      this.reject(new ModelRefusal(status, { 'content-type': 'application/json' }, Buffer.from(streamed.errorData)));
    });
  }

  abort(): void {
    this.reject(new GatewayError('upstream_failed', "A model's reply broke off"));
  }

  onDrain(listener: () => void): void {
    this.writer?.sink.onDrain(listener);
  }

  onGone(listener: () => void): () => void {
    this.goneListeners.add(listener);
    return () => this.goneListeners.delete(listener);
  }

  private attempt(read: () => void): void {
    try {
      if (!this.gone) read();
    } catch (error) {
      this.leave(error);
    }
  }

  /** Cancels the engine call, as a client does by leaving. */
  private leave(reason: unknown): void {
    this.gone = true;
    this.reject(reason);
    for (const listener of this.goneListeners) listener();
  }
}
