import { GatewayError } from '@turnout/protocol';
import { type ChatMessage, type ModelReply, textOf, type ToolCall } from '@turnout/workflow';
import { createParser } from 'eventsource-parser';
import { z } from 'zod';

const TEXT_FIELDS = ['content', 'reasoning_content', 'reasoning', 'refusal'] as const;

/** With these an engine says that it gave up, under a status of 200. */
const FAILED_REASONS = ['abort', 'error'];

const callSchema = z.looseObject({
  index: z.number().nullish(),
  id: z.string().nullish(),
  function: z.looseObject({ name: z.string().nullish(), arguments: z.unknown().optional() }).nullish(),
  custom: z.looseObject({ name: z.string().nullish(), input: z.string().nullish() }).nullish(),
});
const messageSchema = z.looseObject({ tool_calls: z.array(callSchema).nullish() });
const choiceSchema = z.object({ finish_reason: z.string().nullish(), logprobs: z.unknown().optional() });
const wholeSchema = z.object({
  choices: z.array(choiceSchema.extend({ message: messageSchema })).min(1),
  usage: z.unknown().optional(),
});
const chunkSchema = z.object({
  choices: z.array(choiceSchema.extend({ delta: messageSchema.nullish() })).nullish(),
  usage: z.unknown().optional(),
  error: z.unknown().optional(),
});

type CallDelta = z.infer<typeof callSchema>;

interface GrowingCall extends ToolCall {
  function?: { name: string; arguments: string };
  custom?: { name: string; input: string };
}

export type TextDelta = Partial<Record<(typeof TEXT_FIELDS)[number], string>>;

/** The parts of a message or delta that a client reads as they arrive; undefined if there are none. */
export function textDeltaOf(message: Record<string, unknown>): TextDelta | undefined {
  let delta: TextDelta | undefined;
  for (const field of TEXT_FIELDS) {
    const text = textOf(message[field]);
    if (text !== '') (delta ??= {})[field] = text;
  }
  return delta;
}

function parse<T>(schema: z.ZodType<T>, text: string): T {
  try {
    return schema.parse(JSON.parse(text));
  } catch {
    throw new GatewayError('upstream_failed', "A model's reply is not a chat completion");
  }
}

function checkedFinish(reason: string): string {
  if (!FAILED_REASONS.includes(reason)) return reason;
  throw new GatewayError('upstream_failed', `A model gave up on its reply, with the finish reason "${reason}"`);
}

export function readWholeReply(body: Buffer): ModelReply {
  const { choices, usage } = parse(wholeSchema, body.toString());
  const [{ message, finish_reason, logprobs }] = choices;
  return {
    message: { ...message, role: 'assistant' } as ChatMessage,
    finishReason: checkedFinish(finish_reason ?? 'stop'),
    usage,
    logprobs,
  };
}

/** Puts a streamed reply together, and hands on its text as it comes. */
export class StreamedReply {
  /** The data of an error event, which ends the reply. */
  errorData: string | undefined;
  private readonly text: TextDelta = {};
  private readonly calls: GrowingCall[] = [];
  private readonly callsByIndex = new Map<number | string, GrowingCall>();
  /** Holds the signatures without which Claude and Gemini refuse their own tool calls when they get them back. */
  private readonly reasoningDetails: unknown[] = [];
  private readonly tokenLogprobs: unknown[] = [];
  private finishReason: string | undefined;
  private usage: unknown;
  private readonly decoder = new TextDecoder();
  private readonly parser = createParser({ onEvent: ({ data }) => this.read(data) });

  constructor(private readonly onText: (delta: TextDelta, logprobs: unknown) => void) {}

  push(bytes: Uint8Array): void {
    this.parser.feed(this.decoder.decode(bytes, { stream: true }));
  }

  finish(): ModelReply {
    this.parser.feed('\n\n');
    if (!this.finishReason) throw new GatewayError('upstream_failed', "A model's stream ended without a finish reason");
    const message: ChatMessage = { role: 'assistant', content: null, ...this.text };
    if (this.calls.length > 0) message.tool_calls = this.calls;
    if (this.reasoningDetails.length > 0) message.reasoning_details = this.reasoningDetails;
    const logprobs = this.tokenLogprobs.length > 0 ? { content: this.tokenLogprobs } : undefined;
    return { message, finishReason: checkedFinish(this.finishReason), usage: this.usage, logprobs };
  }

  private read(data: string): void {
    if (data === '' || data.startsWith('[DONE]') || this.errorData) return;
    const { choices, usage, error } = parse(chunkSchema, data);
    if (error) return void (this.errorData = data);
    this.usage = usage ?? this.usage;
    const { delta, finish_reason, logprobs } = choices?.[0] ?? {};
    this.finishReason = finish_reason || this.finishReason;
    for (const call of delta?.tool_calls ?? []) this.addCall(call);
    if (Array.isArray(delta?.reasoning_details)) this.reasoningDetails.push(...(delta.reasoning_details as unknown[]));
    const text = delta && textDeltaOf(delta);
    if (!text) return;
    for (const field of TEXT_FIELDS) if (text[field]) this.text[field] = (this.text[field] ?? '') + text[field];
    this.tokenLogprobs.push(...((logprobs as { content?: unknown[] } | null | undefined)?.content ?? []));
    this.onText(text, logprobs);
  }

  private addCall({ index, id, function: part, custom, ...rest }: CallDelta): void {
    // Gemini sends each call whole, without an index.
    const call = this.callAt(index ?? (id || `call ${this.calls.length}`), part?.name || custom?.name ? id : undefined);
    for (const [field, value] of Object.entries(rest)) call[field] ??= value ?? undefined;
    call.id ||= id ?? '';
    if (custom) {
      call.custom ??= { name: '', input: '' };
      call.custom.name ||= custom.name ?? '';
      call.custom.input += custom.input ?? '';
    } else if (part) {
      const args = part.arguments ?? '';
      call.function ??= { name: '', arguments: '' };
      call.function.name ||= part.name ?? '';
      call.function.arguments += typeof args === 'string' ? args : JSON.stringify(args);
    }
  }

  /** Some servers give every call the same index, and open each with a name and an id of its own. */
  private callAt(index: number | string, openingId: string | null | undefined): GrowingCall {
    const known = this.callsByIndex.get(index);
    if (known && !(openingId && known.id && openingId !== known.id)) return known;
    const call = { id: '' };
    this.callsByIndex.set(index, call);
    this.calls.push(call);
    return call;
  }
}
