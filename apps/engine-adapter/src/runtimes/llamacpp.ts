import { z } from 'zod';
import type { EngineClient } from '../engine-client';
import type { EngineDescription } from './detect';

const propsSchema = z.object({
  total_slots: z.number().positive(),
  default_generation_settings: z.object({ n_ctx: z.number().positive() }),
});

/** llama-server gives each slot its own context window, which is also all that the slot can cache. */
export async function describeLlamaCpp(
  client: EngineClient,
  listed: EngineDescription,
  signal: AbortSignal,
): Promise<EngineDescription> {
  // Unlike /slots and /metrics, /props answers while a batch runs.
  const props = propsSchema.safeParse(await client.getJson('/props', signal).catch(() => undefined)).data;
  if (!props) return listed;
  const slotTokens = props.default_generation_settings.n_ctx;
  return {
    ...listed,
    models: listed.models?.map((model) => ({ ...model, context_tokens: slotTokens })) ?? null,
    slots: props.total_slots,
    cache_tokens: props.total_slots * slotTokens,
  };
}
