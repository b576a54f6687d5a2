import { z } from 'zod';
import { count, text } from '../lenient';
import type { Engine } from './runtime';

const cardSchema = z.object({
  id: z.string(),
  owned_by: text,
  // The rest are vLLM's and SGLang's. A card with a parent is a LoRA adapter, and its root is its path.
  max_model_len: count,
  parent: text,
  root: text,
});
export type ModelCard = z.infer<typeof cardSchema>;

// Ollama with no models sends null.
const listSchema = z.object({ data: z.array(cardSchema).nullable() });

export async function listModels({ client, signal }: Engine): Promise<ModelCard[]> {
  const list = listSchema.safeParse(await client.getJson('/v1/models', signal)).data;
  if (!list) throw new Error('GET /v1/models did not answer with a list of models');
  return list.data ?? [];
}
