import { type EngineSnapshot, MAX_MODELS_PER_WORKER } from '@turnout/protocol';
import { z } from 'zod';
import type { EngineClient } from '../engine-client';
import { describeLlamaCpp } from './llamacpp';

export type EngineDescription = Pick<EngineSnapshot, 'runtime' | 'models' | 'slots' | 'cache_tokens'>;

const tokenCount = z.number().positive().optional().catch(undefined);

const modelListSchema = z.object({
  data: z.array(
    z.object({
      id: z.string(),
      owned_by: z.string().optional().catch(undefined),
      // vLLM and SGLang.
      max_model_len: tokenCount,
    }),
  ),
});

const RUNTIME_BY_OWNER = new Map([
  ['vllm', 'vllm'],
  ['sglang', 'sglang'],
  ['llamacpp', 'llamacpp'],
  ['tensorrt_llm', 'trtllm'],
]);

/** Asks an engine what it is and what it serves. Throws when it will not say. */
export async function describeEngine(client: EngineClient, signal: AbortSignal): Promise<EngineDescription> {
  const list = modelListSchema.safeParse(await client.getJson('/v1/models', signal)).data;
  if (!list) throw new Error('GET /v1/models did not answer with a list of models');
  const description = {
    runtime: RUNTIME_BY_OWNER.get(list.data[0]?.owned_by ?? '') ?? 'generic',
    models: list.data
      .slice(0, MAX_MODELS_PER_WORKER)
      .map(({ id, owned_by, max_model_len }) => ({ id, owned_by, context_tokens: max_model_len ?? null })),
    slots: null,
    cache_tokens: null,
  };
  return description.runtime === 'llamacpp' ? describeLlamaCpp(client, description, signal) : description;
}
