import { type EngineModel, MAX_MODELS_PER_WORKER, type Provider, type WorkerRecord } from '@turnout/protocol';
import type { EngineClient } from '../engine-client';
import { MODEL_LISTINGS } from './model-pages';

const MAX_PAGES = 100;
/** A key that may not list models, a service with no list, or throttling: none means that inference would fail. */
const HARMLESS_STATUSES = new Set([403, 404, 405, 429]);

/**
 * Providers have no health route, so their list of models is the probe. Throws when the provider is down or refuses
 * the key. `known` is returned when the list cannot be had for a harmless reason.
 */
export async function listProviderModels(
  client: EngineClient,
  provider: Provider,
  worker: WorkerRecord,
  known: EngineModel[] | null,
  signal: AbortSignal,
): Promise<EngineModel[] | null> {
  // A caller's key is never used for this.
  if (worker.byok && client.key() === undefined) return known;
  const listing = MODEL_LISTINGS[provider];
  const models = new Map<string, EngineModel>();
  let cursor: string | undefined;
  for (let pages = 0; pages < MAX_PAGES && models.size < MAX_MODELS_PER_WORKER; pages++) {
    const { status, text } = await client.get(listing.path(cursor), signal);
    if (HARMLESS_STATUSES.has(status) && (worker.models ?? known)) return known;
    if (status !== 200) throw new Error(`the provider's list of models answered ${status}`);
    const page = listing.page.safeParse(parseOrNothing(text)).data;
    if (!page) throw new Error('the provider did not answer with a list of models');
    for (const model of page.models) if (!models.has(model.id)) models.set(model.id, model);
    cursor = page.nextCursor;
    if (cursor === undefined) break;
  }
  return [...models.values()].slice(0, MAX_MODELS_PER_WORKER);
}

/** The parser's message would quote the reply, which may quote the key. */
function parseOrNothing(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
