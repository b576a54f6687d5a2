import { lengthOf } from '@turnout/bus';
import { APIS } from '@turnout/dialects';
import { markFailed, type Span, type Tracing } from '@turnout/telemetry';
import type { ModelCall, ModelReply, RandomBytes, RunPorts } from '@turnout/workflow';
import { randomUUID } from 'node:crypto';
import type { InferenceRequest, RequestHead } from '../request/inference-request';
import { need } from '../request/memory';
import type { ReplySink } from '../request/reply-sink';
import type { HeavyTurns } from '../upstream/heavy-turns';
import type { ChatBody } from './chat-body';
import { ModelSink } from './model-sink';
import type { ReplyWriter } from './reply-writer';
import { errorCodeOf } from './run-reporter';

/** `Gateway.handle`. */
export type HandleRequest = (request: InferenceRequest, sink: ReplySink) => Promise<void>;

const PROGRAM_HEADER = 'x-turnout-program';
const STREAM_FIELDS = { stream: true, stream_options: { include_usage: true } };

/** Gives a run the real clock, and sends its calls down the path of any other request. */
export class GatewayPorts implements RunPorts {
  readonly nowMs = Date.now;

  constructor(
    private readonly handle: HandleRequest,
    private readonly outer: RequestHead,
    private readonly body: ChatBody,
    private readonly writer: ReplyWriter,
    private readonly turns: HeavyTurns,
    private readonly tracing: Tracing,
    private readonly runSpan: Span,
    readonly randomBytes: RandomBytes,
  ) {}

  async callModel({ spanName, model, body, signal, isFinal }: ModelCall): Promise<ModelReply> {
    const { writer, outer } = this;
    const streams = isFinal && writer.streams;
    const pieces = this.body.encode(streams ? { ...body, ...STREAM_FIELDS } : body);
    const byteCount = lengthOf(pieces);
    const turn = this.turns.turnFor({ length: byteCount });
    if (turn) await turn.then(() => signal.throwIfAborted());
    need(outer.memory, byteCount);
    const attributes = {
      'gen_ai.operation.name': 'invoke_agent',
      'gen_ai.agent.name': spanName,
      'gen_ai.request.model': model,
    };
    const span = this.tracing.startSpan(`invoke_agent ${spanName}`, this.runSpan, { attributes });
    const request: InferenceRequest = {
      parentId: outer.id,
      ...outer,
      id: randomUUID(),
      // The run holds its program's place already, and must not queue behind itself.
      headers: PROGRAM_HEADER in outer.headers ? { ...outer.headers, [PROGRAM_HEADER]: undefined } : outer.headers,
      api: APIS.chat,
      query: outer.api === APIS.chat ? outer.query : '',
      traceParent: span,
      receivedAtMs: performance.now(),
      body: Buffer.concat(pieces, byteCount),
    };
    const sink = new ModelSink(signal, streams ? writer : undefined, outer.memory);
    void this.handle(request, sink).finally(() => outer.memory?.give(byteCount));
    try {
      const reply = await sink.reply;
      span.setAttribute('gen_ai.response.finish_reasons', [reply.finishReason]);
      const worker = sink.headers['x-turnout-worker'];
      if (worker) writer.headers['x-turnout-worker'] = worker;
      if (sink.adjusted) writer.headers['x-turnout-adjusted'] = sink.adjusted;
      return reply;
    } catch (error) {
      markFailed(span, signal.aborted ? 'cancelled' : errorCodeOf(error));
      throw error;
    } finally {
      span.end();
    }
  }

  answerBegun(): boolean {
    return this.writer.begun;
  }

  after(delayMs: number, action: () => void): () => void {
    const timer = setTimeout(action, delayMs);
    return () => clearTimeout(timer);
  }
}
