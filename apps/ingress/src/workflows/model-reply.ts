import { GatewayError } from '@turnout/protocol';
import type { ChatMessage, ModelReply, ToolCall } from '@turnout/workflow';
import { createParser } from 'eventsource-parser';
import { z } from 'zod';

const TEXT_FIELDS = ['content', 'reasoning_content', 'reasoning', 'refusal'] as const;

const callSchema = z.looseObject({
  index: z.number().nullish(),
  id: z.string().nullish(),
  function: z.looseObject({ name: z.string().nullish(), arguments: z.unknown().optional() }).nullish(),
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

export type TextDelta = Partial<Record<(typeof TEXT_FIELDS)[number], string>>;

/** The parts of a message or delta that a client reads as they arrive; undefined if there are none. */
export function textDeltaOf(message: Record<string, unknown>): TextDelta | undefined {
  let delta: TextDelta | undefined;
  for (const field of TEXT_FIELDS) {
    const text = message[field];
    if (typeof text === 'string' && text !== '') (delta ??= {})[field] = text;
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

export function readWholeReply(body: Buffer): ModelReply {
  const { choices, usage } = parse(wholeSchema, body.toString());
  const [{ message, finish_reason, logprobs }] = choices;
  return {
    message: { ...message, role: 'assistant' } as ChatMessage,
    finishReason: finish_reason ?? 'stop',
    usage,
    logprobs,
  };
}

/** Puts a streamed reply together, and hands on its text as it comes. */
export class StreamedReply {
  /** The data of an error event, which ends the reply. */
  errorData: string | undefined;
  private readonly text: TextDelta = {};
  private readonly calls = new Map<number | string, ToolCall & { function: { name: string; arguments: string } }>();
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
    if (this.calls.size > 0) message.tool_calls = [...this.calls.values()];
    const logprobs = this.tokenLogprobs.length > 0 ? { content: this.tokenLogprobs } : undefined;
    return { message, finishReason: this.finishReason, usage: this.usage, logprobs };
  }

  private read(data: string): void {
    if (data === '' || data.startsWith('[DONE]') || this.errorData) return;
    const { choices, usage, error } = parse(chunkSchema, data);
    if (error) return void (this.errorData = data);
    this.usage = usage ?? this.usage;
    const { delta, finish_reason, logprobs } = choices?.[0] ?? {};
    this.finishReason = finish_reason || this.finishReason;
    for (const call of delta?.tool_calls ?? []) this.addCall(call);
    const text = delta && textDeltaOf(delta);
    if (!text) return;
    for (const field of TEXT_FIELDS) if (text[field]) this.text[field] = (this.text[field] ?? '') + text[field];
    this.tokenLogprobs.push(...((logprobs as { content?: unknown[] } | null | undefined)?.content ?? []));
    this.onText(text, logprobs);
  }

  private addCall({ index, id, function: part, ...rest }: z.infer<typeof callSchema>): void {
    // Gemini sends each call whole, without an index.
    const key = index ?? (id || `call ${this.calls.size}`);
    const call = this.calls.get(key) ?? { id: '', function: { name: '', arguments: '' } };
    this.calls.set(key, call);
    for (const [field, value] of Object.entries(rest)) call[field] ??= value ?? undefined;
    call.id ||= id ?? '';
    call.function.name ||= part?.name ?? '';
    if (typeof part?.arguments === 'string') call.function.arguments += part.arguments;
  }
}
