import { GatewayError } from '@turnout/protocol';
import { type ChatMessage, flowTrace, type Outcome, type RunState, type Usage } from '@turnout/workflow';

const STORED_REPLY_VERSION = 1;

export interface CompletionHead {
  readonly id: string;
  readonly created: number;
  readonly model: string;
}

/** A workflow's reply, in the form that a client gets when it does not stream. */
export interface Completion extends CompletionHead {
  readonly object: 'chat.completion';
  readonly choices: readonly [{ index: 0; message: ChatMessage; logprobs: unknown; finish_reason: string }];
  readonly usage: Usage;
  readonly flow?: object;
}

export function completionOf(head: CompletionHead, outcome: Outcome, state: RunState): Completion {
  const { message, logprobs = null, finishReason, usage, pauseId } = outcome;
  return {
    ...head,
    object: 'chat.completion',
    choices: [{ index: 0, message, logprobs, finish_reason: finishReason }],
    usage,
    flow: flowTrace(state, pauseId),
  };
}

interface StoredReply {
  readonly version: number;
  readonly workflow: string;
  readonly completion: Completion;
}

export function encodeStoredReply(workflow: string, completion: Completion): string {
  return JSON.stringify({ version: STORED_REPLY_VERSION, workflow, completion } satisfies StoredReply);
}

export function decodeStoredReply(text: string): StoredReply {
  const stored = JSON.parse(text) as StoredReply;
  if (stored.version === STORED_REPLY_VERSION) return stored;
  const message = `This reply has format version ${stored.version}, and this ingress reads version ${STORED_REPLY_VERSION}`;
  throw new GatewayError('workflow_store_unavailable', message);
}
