import { EventSourceParserStream } from 'eventsource-parser/stream';
import { authorization, Refused } from './api';

interface Chunk {
  readonly error?: { readonly message?: string };
  readonly choices?: { delta?: { content?: string | null; reasoning_content?: string | null } }[];
}

export interface Question {
  readonly model: string;
  readonly prompt: string;
  readonly maxTokens: number;
  readonly key: string;
}

/** Asks as any client would, and yields the answer so far. */
export async function* streamChat(
  { model, prompt, maxTokens, key }: Question,
  signal: AbortSignal,
): AsyncGenerator<{ requestId: string | null; text: string }> {
  const response = await fetch('v1/chat/completions', {
    method: 'POST',
    headers: { 'content-type': 'application/json', ...authorization(key) },
    body: JSON.stringify({ model, messages: [{ role: 'user', content: prompt }], max_tokens: maxTokens, stream: true }),
    signal,
  });
  if (!response.ok || !response.body) throw await Refused.from(response);
  const requestId = response.headers.get('x-request-id');
  const events = response.body
    .pipeThrough(new TextDecoderStream())
    .pipeThrough(new EventSourceParserStream())
    .getReader();
  let text = '';
  yield { requestId, text };
  for (let event = await events.read(); !event.done && event.value.data !== '[DONE]'; event = await events.read()) {
    const { error, choices } = JSON.parse(event.value.data) as Chunk;
    if (error) throw new Error(error.message ?? 'the stream broke');
    const delta = choices?.[0]?.delta;
    text += (delta?.reasoning_content ?? '') + (delta?.content ?? '');
    yield { requestId, text };
  }
}
