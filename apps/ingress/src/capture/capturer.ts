import { Injectable } from '@nestjs/common';
import { encodeMessage } from '@turnout/bus';
import { hashPrompt } from '@turnout/dialects';
import { type Capture, CAPTURE_SUBJECT } from '@turnout/protocol';
import { ServiceContext } from '@turnout/service';
import type { Ending, Exchange, Job } from '../inference/exchange';
import { CaptureKey } from './capture-key';
import { sessionOf } from './session-headers';

/** How many messages and parts a turn may add and still be recognised by its history. */
const MAX_MESSAGE_ENDS = 128;

/** Publishes the shape of each served request, while `capture_key` is set. */
@Injectable()
export class Capturer {
  private readonly key: () => CaptureKey | undefined;
  private sequence = 0;

  constructor(private readonly context: ServiceContext) {
    this.key = context.config.derive(({ capture_key }) => (capture_key ? new CaptureKey(capture_key) : undefined));
  }

  served(exchange: Exchange, job: Job, { outcome }: Ending): void {
    const key = this.key();
    if (!key || !job.body.api.generates) return;
    if (outcome !== 'completed' && exchange.firstTokenAtMs === undefined) return;
    const { bus } = this.context;
    const message = encodeMessage(this.describe(exchange, job, key));
    // The recorder sees one that is too large as a gap in the sequence.
    if (message.length <= bus.maxPayloadBytes) bus.publish(CAPTURE_SUBJECT, message);
  }

  private describe({ request, usage }: Exchange, job: Job, key: CaptureKey): Capture {
    const blockBytes = this.context.config.current.capture_block_bytes;
    const messageEnds: number[] = [];
    const { blocks } = hashPrompt(job.body, job.model, { blockBytes, messageEnds });
    const { session, parent } = sessionOf(request);
    const label = (name?: string): string | undefined => name && key.label(request.tenant, name);
    const endedAtMs = Date.now();
    return {
      node: this.context.cluster.name,
      sequence: this.sequence++,
      key_id: key.id,
      tenant: request.tenant,
      model: job.model,
      started_at_ms: endedAtMs - (performance.now() - request.receivedAtMs),
      ended_at_ms: endedAtMs,
      input_tokens: usage.inputTokens ?? job.estimatedInputTokens,
      output_tokens: usage.outputTokens ?? 1,
      estimated: usage.inputTokens === undefined || usage.outputTokens === undefined,
      block_bytes: blockBytes,
      blocks: key.hide(blocks, true),
      message_ends: key.hide(messageEnds.slice(-MAX_MESSAGE_ENDS), false),
      session: label(session),
      parent_session: label(parent),
      workflow_run: label(request.workflowRunId),
    };
  }
}
