import type { Config } from '@turnout/config';
import { type EngineSnapshot, failureStreakLimits, type WorkerRecord } from '@turnout/protocol';
import { describeNetworkError, type EngineClient } from './engine-client';
import { listProviderModels } from './providers/list-models';
import { describeEngine, type EngineDescription } from './runtimes/detect';

const UNKNOWN: EngineDescription = { runtime: null, models: null, slots: null, cache_tokens: null };

/** Probes an engine once. Whatever cannot be learnt stays as it was in `previous`. */
export async function probeEngine(
  client: EngineClient,
  worker: WorkerRecord,
  previous: EngineSnapshot | undefined,
  config: Config,
): Promise<EngineSnapshot> {
  const signal = AbortSignal.timeout(Math.ceil(config.health_check_timeout_secs * 1000));
  let description = previous ?? UNKNOWN;
  let error: string | undefined;
  try {
    const provider = client.provider();
    description = provider
      ? {
          ...UNKNOWN,
          runtime: provider,
          models: await listProviderModels(client, provider, worker, description.models, signal),
        }
      : await checkEngine(client, worker, description, config, signal);
  } catch (failure) {
    error = describeNetworkError(failure);
  }
  const passing = error === undefined;
  const streak = previous?.health.passing === passing ? previous.health.streak + 1 : 1;
  const longestStreak = passing ? config.health_success_threshold : failureStreakLimits(config).pending;
  return { ...description, v: 1, health: { passing, streak: Math.min(streak, longestStreak), error } };
}

async function checkEngine(
  client: EngineClient,
  worker: WorkerRecord,
  description: EngineDescription,
  config: Config,
  signal: AbortSignal,
): Promise<EngineDescription> {
  const { status } = await client.get(config.health_check_endpoint, signal);
  // Ollama and many compatible servers have no health route; their model list stands in for it.
  const hasHealthRoute = status !== 404 && status !== 405;
  if (hasHealthRoute && status >= 300) throw new Error(`GET ${config.health_check_endpoint} answered ${status}`);
  const modelsAreKnown = Boolean(worker.models ?? description.models);
  return describeEngine(client, signal).catch((failure: unknown) => {
    if (hasHealthRoute && modelsAreKnown) return description;
    throw failure;
  });
}
