import { GatewayError } from '@turnout/protocol';
import type { RequestHead } from '../inference/inference-request';
import { type ReplyHeaders, type ReplySink, sendError } from '../inference/reply-sink';
import { isCodex } from '../translation/refusals';
import { EVENT_STREAM_HEADERS } from '../translation/reply-converter';
import { HttpSink } from './http-sink';
import type { ServerResponse } from 'node:http';

/** Pings a silent stream, so that the client and any proxy before it wait out a long prefill. */
export class KeepAliveSink extends HttpSink implements ReplySink {
  private timer: NodeJS.Timeout | undefined;
  private earlyHeaders: ReplyHeaders = {};

  constructor(
    response: ServerResponse,
    private readonly request: RequestHead,
    stallTimeoutMs: number,
    private readonly intervalMs: number,
  ) {
    super(response, request.id, stallTimeoutMs);
  }

  keepAlive(headers: ReplyHeaders): void {
    this.earlyHeaders = headers;
    if (this.timer || this.gone || this.intervalMs === 0) return;
    this.timer = setInterval(() => this.ping(), this.intervalMs);
    this.onGone(() => clearInterval(this.timer));
  }

  override send(status: number, headers: ReplyHeaders, body: Buffer): void {
    clearInterval(this.timer);
    if (!this.started) return super.send(status, headers, body);
    sendError(this, this.request.api, new GatewayError('upstream_failed', 'the engine did not answer with a stream'));
  }

  override start(status: number, headers: ReplyHeaders): void {
    if (!headers['content-type']?.includes('event-stream')) clearInterval(this.timer);
    if (!this.started) super.start(status, headers);
  }

  override write(bytes: Buffer): boolean {
    this.timer?.refresh();
    return super.write(bytes);
  }

  override end(bytes?: Buffer): void {
    clearInterval(this.timer);
    super.end(bytes);
  }

  private ping(): void {
    this.start(200, { ...this.earlyHeaders, ...EVENT_STREAM_HEADERS });
    super.write(Buffer.from(pingFor(this.request)));
  }
}

export function pingFor(request: RequestHead): string {
  if (request.api.dialect === 'anthropic') return 'event: ping\ndata: {"type":"ping"}\n\n';
  // Codex's idle timer counts only events, while OpenAI's SDK refuses any event before `response.created`.
  return isCodex(request) ? 'event: keepalive\ndata: {"type":"keepalive"}\n\n' : ': keep-alive\n\n';
}
