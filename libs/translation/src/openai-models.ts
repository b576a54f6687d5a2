import type { Target } from './codec';

/** OpenAI's reasoning models refuse sampling settings and `max_tokens`; its others refuse a reasoning effort. */
export function isOpenAiReasoner({ provider, model }: Target): boolean {
  return provider === 'openai' && /^(o\d|gpt-([5-9]|\d\d(?!-turbo))|codex)/.test(model);
}
