import type { FrameStream, StreamListener } from '@turnout/bus';
import type { Config } from '@turnout/config';
import {
  type EngineCallFailure,
  type EngineCallHead,
  type EngineReplyHead,
  HOP_BY_HOP_HEADERS,
} from '@turnout/protocol';
import { markFailed, type Span, traceparentOf } from '@turnout/telemetry';
import type { IncomingHttpHeaders } from 'node:http';
import type { Dispatcher } from 'undici';
import { describeNetworkError, type EngineClient } from './engine-client';

const MAX_ERROR_BYTES = 2 ** 20;
/** Those that the gateway sets itself, and those that name its account at a provider. */
const GATEWAY_OWNED_HEADERS =
  /^(date|set-cookie|alt-svc|x-request-id|(access-control|x-turnout)-.*|openai-(organization|project)|anthropic-(organization|workspace)-id)$/;

export type EngineCallOutcome = EngineCallFailure | 'answered' | 'cancelled';

/** Carries one request from a frame stream to an engine, and the reply back at the pace its reader allows. */
export class EngineCall implements StreamListener, Dispatcher.DispatchHandler {
  private requestChunks: Buffer[] = [];
  private controller: Dispatcher.DispatchController | undefined;
  private timer: NodeJS.Timeout | undefined;
  private engine: EngineClient | undefined;
  private replyStarted = false;
  private finished = false;
  /** An error reply from a worker with a key, held until the key can be struck from it. */
  private heldError: { chunks: Buffer[]; byteCount: number; key: string } | undefined;

  constructor(
    private readonly request: EngineCallHead,
    private readonly stream: FrameStream,
    private readonly client: () => EngineClient | undefined,
    private readonly config: Config,
    private readonly span: Span,
    private readonly onFinish: (outcome: EngineCallOutcome) => void,
  ) {}

  data(bytes: Buffer): void {
    this.requestChunks.push(bytes);
    this.stream.consumed(bytes.length);
  }

  end(): void {
    const client = (this.engine = this.client());
    if (!client) return this.fail('worker_unknown', 'the adapter does not know this worker');
    const chunks = this.requestChunks.splice(0);
    const traceparent = traceparentOf(this.span);
    const headers = traceparent ? { ...this.request.headers, traceparent } : this.request.headers;
    this.expectBytesWithin(this.config.request_timeout_secs, 'no reply');
    client.post(this.request.path, headers, chunks, this, this.request.caller_key);
  }

  drain(): void {
    this.timer?.refresh();
    this.controller?.resume();
  }

  failed(): void {
    this.finish('cancelled');
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    this.controller = controller;
    if (this.finished) controller.abort(new Error('cancelled'));
  }

  onResponseStart(_: Dispatcher.DispatchController, status: number, headers: IncomingHttpHeaders): void {
    if (status < 200) return;
    this.span.setAttribute('http.response.status_code', status);
    if (status >= 400) {
      markFailed(this.span, String(status));
      const key = this.request.caller_key ?? this.client()?.key();
      if (key !== undefined) this.heldError = { chunks: [], byteCount: 0, key };
    }
    this.stream.sendHead({ status, headers: endToEndHeaders(headers) } satisfies EngineReplyHead);
  }

  onResponseData(controller: Dispatcher.DispatchController, chunk: Buffer): void {
    if (this.finished || chunk.length === 0) return;
    if (this.engine) this.engine.replyChunks++;
    // Some engines send headers before their prefill, so only a body byte ends the wait for it.
    if (this.replyStarted) this.timer?.refresh();
    else this.expectBytesWithin(this.config.idle_timeout_secs, 'nothing more');
    this.replyStarted = true;
    if (!this.heldError) return void (this.stream.write(chunk) || controller.pause());
    this.heldError.chunks.push(chunk);
    this.heldError.byteCount += chunk.length;
    if (this.heldError.byteCount > MAX_ERROR_BYTES) this.fail('engine_disconnected', 'its error reply is over 1 MiB');
  }

  onResponseEnd(): void {
    if (this.finished) return;
    if (this.heldError) {
      const text = Buffer.concat(this.heldError.chunks).toString('latin1');
      this.stream.write(Buffer.from(text.replaceAll(this.heldError.key, '[key]'), 'latin1'));
    }
    this.stream.end();
    this.finish('answered');
  }

  onResponseError(_: Dispatcher.DispatchController, error: Error): void {
    this.fail(this.controller ? 'engine_disconnected' : 'engine_unreachable', describeNetworkError(error));
  }

  private expectBytesWithin(secs: number, complaint: string): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => {
      // While we hold the engine back, its silence is not its fault.
      if (!this.controller?.paused) this.fail('engine_timeout', `${complaint} within ${secs} s`);
    }, secs * 1000);
  }

  private fail(code: EngineCallFailure, message: string): void {
    if (this.finished) return;
    markFailed(this.span, code);
    this.stream.reset({ code, message });
    this.finish(code);
  }

  private finish(outcome: EngineCallOutcome): void {
    if (this.finished) return;
    this.finished = true;
    clearTimeout(this.timer);
    // Closing the connection is what makes an engine stop generating.
    if (outcome !== 'answered') this.controller?.abort(new Error(outcome));
    this.span.end();
    this.onFinish(outcome);
  }
}

function endToEndHeaders(headers: IncomingHttpHeaders): Record<string, string> {
  const kept: Record<string, string> = {};
  for (const name in headers) {
    if (!HOP_BY_HOP_HEADERS.has(name) && !GATEWAY_OWNED_HEADERS.test(name)) kept[name] = String(headers[name]);
  }
  return kept;
}
