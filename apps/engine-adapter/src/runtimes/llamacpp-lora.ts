import { randomUUID } from 'node:crypto';
import { win32 } from 'node:path';
import { loraAdapterSchema } from '@turnout/protocol';
import { z } from 'zod';
import { order } from './calls';
import type { Engine, ListedAdapter, LoraDriver } from './runtime';

/** Answers of a llama-server that has no one list, such as one that routes between several models. */
const NO_LIST_STATUSES = [400, 404, 501];

const listSchema = z.array(
  z.object({
    ...loraAdapterSchema.pick({ id: true, path: true, scale: true }).shape,
    ...loraAdapterSchema
      .pick({ task_name: true, prompt_prefix: true, alora_invocation_string: true, alora_invocation_tokens: true })
      .partial().shape,
  }),
);
const timingsSchema = z.object({ timings: z.object({ cache_n: z.number() }) });

/** No route of llama-server tells this setting, so a label on the worker does. */
const UNCONFIRMED_CACHE_RAM =
  'unless llama-server runs with --cache-ram 0, its host-memory prompt cache crosses adapters and gives wrong text; ' +
  '"turnout doctor" tests this, and the worker label cache_ram=0 ends this warning';

export const llamaCppLora: LoraDriver = {
  async list({ client, signal }) {
    const { status, text } = await client.get('/lora-adapters', signal);
    if (NO_LIST_STATUSES.includes(status)) return undefined;
    if (status !== 200) throw new Error(`GET /lora-adapters answered ${status}`);
    return named(listSchema.parse(JSON.parse(text)));
  },

  load: 'llama.cpp loads adapters only at start; restart it with --lora-scaled FILE:0',

  async setScales(engine, adapters) {
    // It zeroes any that are left out.
    await order(
      engine,
      '/lora-adapters',
      adapters.map(({ id, scale }) => ({ id, scale })),
    );
  },

  warnings: ({ labels }) => (labels?.cache_ram === '0' ? [] : [UNCONFIRMED_CACHE_RAM]),
};

/** The name is the file's stem, with the id after it where two files have the same. */
function named(adapters: z.infer<typeof listSchema>): ListedAdapter[] {
  // The Windows rules take either kind of slash.
  const stems = adapters.map(({ path }) => win32.parse(path).name);
  return adapters.map((adapter, index) => {
    const stem = stems[index];
    return { ...adapter, name: stems.indexOf(stem) === stems.lastIndexOf(stem) ? stem : `${stem}-${adapter.id}` };
  });
}

/** Caches a prompt under an adapter, pushes it out of its slot, and sees whether the base model then gets it back. */
export async function cacheCrossesAdapters(engine: Engine, adapterId: number, slots: number): Promise<boolean> {
  const cachedTokens = async (prompt: string, scale: number): Promise<number> => {
    const reply = await order(engine, '/v1/completions', { prompt, max_tokens: 1, lora: [{ id: adapterId, scale }] });
    return timingsSchema.parse(JSON.parse(reply)).timings.cache_n;
  };
  const freshPrompt = (): string => randomUUID().repeat(4);
  const prompt = freshPrompt();
  await cachedTokens(prompt, 1);
  for (let slot = 0; slot < slots; slot++) await cachedTokens(freshPrompt(), 0);
  // Random prompts share a few tokens by chance.
  return (await cachedTokens(prompt, 0)) > 16;
}
