import type { IncomingHttpHeaders } from 'node:http';

/** A model as OpenAI's clients read it. */
export interface ModelEntry {
  readonly id: string;
  readonly object: 'model';
  readonly created: number;
  readonly owned_by: string;
  readonly max_model_len?: number;
}

export function isAnthropicClient(headers: IncomingHttpHeaders): boolean {
  return headers['anthropic-version'] !== undefined;
}

/** Both dialects list models on one route, so an Anthropic client gets its fields besides OpenAI's. */
export function forClient(entry: ModelEntry, headers: IncomingHttpHeaders): object {
  if (!isAnthropicClient(headers)) return entry;
  return {
    ...entry,
    type: 'model',
    display_name: entry.id,
    created_at: new Date(entry.created * 1000).toISOString(),
    max_input_tokens: entry.max_model_len ?? null,
  };
}
