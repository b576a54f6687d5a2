import { sleep } from '@turnout/test-support';
import { createParser } from 'eventsource-parser';
import { Agent } from 'undici';
import type { Member } from './member';

const REQUEST_ID = /ask-\d+-\d+/g;

/** One HTTP request, as its client saw it. */
export interface Exchange {
  id: string;
  kind: string;
  ingress: Member;
  sentMs: number;
  endedMs?: number;
  /** `cut` is a broken connection, `left` the client's own doing, and `garbled` neither a whole reply nor an error. */
  ending: 'open' | 'whole' | 'error' | 'cut' | 'left' | 'garbled';
  status?: number;
  /** The error's code, or what was wrong. */
  detail?: string;
  /** The reply's own id, which for a plain request is that of the engine's call. */
  replyId?: string;
  text: string;
  toolCalls: { id: string; type: string; function: { name: string; arguments: string } }[];
  /** Ids of other requests, found anywhere in the reply's bytes. */
  foreignIds: string[];
  /** Set by the sender, who knows the right answer, if the text is not that. */
  wrongText?: string;
}

export interface Sending {
  id: string;
  kind: string;
  tenant: string;
  body: object;
  /** Hangs up at the first bytes of the reply. */
  leaves?: boolean;
  /** Waits so long before it reads. */
  dawdleMs?: number;
}

/** Sends chat requests, with no retries and no timeouts, and keeps what became of each. */
export class Client {
  readonly exchanges: Exchange[] = [];
  private readonly agent = new Agent({ headersTimeout: 0, bodyTimeout: 0, connectTimeout: 0 });

  async send(ingress: Member, sending: Sending): Promise<Exchange> {
    const { id, kind } = sending;
    const seen: Exchange = {
      id,
      kind,
      ingress,
      sentMs: Date.now(),
      ending: 'open',
      text: '',
      toolCalls: [],
      foreignIds: [],
    };
    this.exchanges.push(seen);
    const chunks: Buffer[] = [];
    let isStream = false;
    try {
      const { statusCode, headers, body } = await this.post(ingress, sending);
      seen.status = statusCode;
      isStream = String(headers['content-type']).startsWith('text/event-stream');
      if (sending.dawdleMs) await Promise.race([sleep(sending.dawdleMs), new Promise((end) => body.on('error', end))]);
      for await (const chunk of body) {
        chunks.push(chunk);
        if (!sending.leaves || !isStream) continue;
        seen.ending = 'left';
        break;
      }
    } catch (error) {
      Object.assign(seen, { ending: 'cut', detail: error.code ?? error.message });
    }
    const raw = Buffer.concat(chunks).toString();
    // A reply that was broken off may end in half an id.
    const complete = seen.ending === 'open' ? raw : raw.slice(0, raw.lastIndexOf('\n') + 1);
    seen.foreignIds = [...new Set(complete.match(REQUEST_ID))].filter((other) => other !== id);
    try {
      if (isStream) readStream(raw, seen);
      else if (seen.ending === 'open') readBody(raw, seen);
    } catch (error) {
      Object.assign(seen, { ending: 'garbled', detail: `${error.message}: …${raw.slice(-200)}` });
    }
    seen.endedMs = Date.now();
    return seen;
  }

  close(): Promise<void> {
    return this.agent.destroy();
  }

  private post(ingress: Member, { tenant, body }: Sending) {
    return this.agent.request({
      origin: ingress.url,
      path: '/v1/chat/completions',
      method: 'POST',
      headers: { 'content-type': 'application/json', authorization: `Bearer ${tenant}` },
      body: JSON.stringify(body),
    });
  }
}

function readBody(raw: string, seen: Exchange): void {
  const { id, choices, error } = JSON.parse(raw);
  if (seen.status !== 200) return void Object.assign(seen, { ending: 'error', detail: error.code ?? error.message });
  const { content, tool_calls } = choices[0].message;
  Object.assign(seen, { ending: 'whole', replyId: id, text: content ?? '', toolCalls: tool_calls ?? [] });
}

function readStream(raw: string, seen: Exchange): void {
  const events: string[] = [];
  createParser({ onEvent: ({ data }) => events.push(data) }).feed(raw);
  const done = events.at(-1) === '[DONE]' && events.pop();
  const wasBrokenOff = seen.ending !== 'open';
  let [finishes, failure] = [0, undefined];
  for (const { id, choices, error } of events.map((data) => JSON.parse(data))) {
    if (failure) throw new Error('the stream went on after an error');
    if ((failure = error)) continue;
    if ((seen.replyId ??= id) !== id) throw new Error('the stream changed its id');
    for (const { delta, finish_reason } of choices) {
      seen.text += delta.content ?? '';
      seen.toolCalls.push(...(delta.tool_calls ?? []).map((call) => ({ ...call, index: undefined })));
      if (finish_reason) finishes++;
    }
  }
  if (wasBrokenOff) return;
  if (failure) return void Object.assign(seen, { ending: 'error', detail: failure.code });
  if (!done || finishes !== 1) throw new Error(`the stream ended with no error, ${finishes} finishes and ${done}`);
  seen.ending = 'whole';
}
