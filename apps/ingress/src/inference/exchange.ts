import type { Prompt, RequestBody, Usage } from '@turnout/dialects';
import type { FallbackReason, Provider, RequestOutcome } from '@turnout/protocol';
import type { Decision } from '@turnout/routing';
import type { Span } from '@turnout/telemetry';
import type { FleetWorker } from '../fleet/fleet-worker';
import type { Link } from '../providers/fallbacks';
import type { Refusal } from '../translation/refusals';
import type { RequestHead } from './inference-request';
import type { ReplySink } from './reply-sink';

/** One request on its way through the gateway, and what is known of it so far. */
export class Exchange {
  /** Set once it is known to be a model of ours, so that it is safe as a metric label. */
  model: string | undefined;
  workerId: string | undefined;
  /** Why the last attempt went to `workerId`. */
  decision: Decision | undefined;
  /** Only the worker that made its previous response may serve it. */
  followsResponse = false;
  provider: Provider | undefined;
  fallback: { readonly from: string; readonly reason: FallbackReason } | undefined;
  attempts = 0;
  continuations = 0;
  queuedMs = 0;
  usage: Usage = {};
  firstTokenAtMs: number | undefined;
  /** What the client was sent, once it was. */
  status: number | undefined;

  constructor(
    readonly request: RequestHead,
    /** Wrapped while a stream is watched for a continuation. */
    public sink: ReplySink,
    /** Replaced when the request turns out to belong to a workflow's trace. */
    public span: Span,
  ) {}
}

/** A request made ready for routing. */
export interface Job extends Link {
  readonly body: RequestBody;
  readonly prompt: Prompt;
  readonly estimatedInputTokens: number;
  /** Narrows the model's workers to those that can take this job. */
  readonly eligible?: (worker: FleetWorker) => boolean;
}

export interface Ending {
  readonly outcome: RequestOutcome;
  readonly errorCode?: string;
  /** Left for the caller to send, unless it has a fallback. */
  readonly refusal?: Refusal;
}
