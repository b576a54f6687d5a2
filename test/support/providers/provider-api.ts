import type { IncomingHttpHeaders } from 'node:http';

export type Fault = 'bad_key' | 'not_found' | 'throttled' | 'overloaded' | 'overflow';

export interface Outcome {
  status?: number;
  headers?: Record<string, string>;
  json?: unknown;
  events?: string[];
}

export interface ProviderApi {
  readonly models: string[];
  readonly streamError: string;
  keyOf(headers: IncomingHttpHeaders): string;
  list(url: URL, models: string[]): Outcome | undefined;
  call(url: URL, request: { headers: IncomingHttpHeaders; body }, models: string[]): Outcome | undefined;
  fault(fault: Fault): Outcome;
  invalid(message: string): Outcome;
}

/** Every stand-in says the same: two parallel calls of the first tool when asked a question, then an answer. */
export const SCRIPT = {
  thought: 'Two cities, so two calls.',
  signature: 'c2lnbmVkIGJ5IHRoZSBwcm92aWRlcg==',
  preamble: 'Checking both.',
  calls: [{ city: 'Paris' }, { city: '北京' }],
  answer: 'Sunny in both 🙂',
  inputTokens: 120,
  cachedTokens: 100,
  outputTokens: 30,
};

/** Small, so that any list of models takes several pages. */
export const PAGE_SIZE = 2;

export class Refusal extends Error {}

export function demand(condition: unknown, message: string): void {
  if (!condition) throw new Refusal(message);
}

export function onlyFields(body: object, known: string): void {
  const names = known.split(/\s+/);
  for (const field of Object.keys(body)) demand(names.includes(field), `${field}: unknown field`);
}

export function halves(text: string): string[] {
  const characters = [...text];
  const middle = characters.length >> 1;
  return [characters.slice(0, middle).join(''), characters.slice(middle).join('')];
}

export function sse(data: object, name?: string): string {
  return `${name ? `event: ${name}\n` : ''}data: ${JSON.stringify(data)}\n\n`;
}
