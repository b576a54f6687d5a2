import type { Config } from '@turnout/config';
import { messageOf, providerOf, type WorkerRecord } from '@turnout/protocol';
import { EngineClient } from './engine-client';
import { probeEngine } from './probe';
import { runtimeNamed } from './runtimes';

/** A coding agent's first request, with its system prompt and tools, can take half of this. */
const AGENT_CONTEXT_TOKENS = 32_768;
const ADVICE_TIMEOUT_MS = 30_000;

export interface Examination {
  readonly failure?: string;
  readonly summary?: string;
  readonly advice: string[];
}

/** For `turnout doctor`: probes one engine as an adapter would, and says what to change on it. */
export async function examineEngine(
  worker: WorkerRecord,
  key: string | undefined,
  config: Config,
): Promise<Examination> {
  const client = new EngineClient(
    worker.url,
    () => key,
    config,
    () => providerOf(worker),
  );
  try {
    const snapshot = await probeEngine(
      client,
      { ...worker, health: { ...worker.health, disable_health_check: false } },
      undefined,
      config,
    );
    const { health, runtime, models } = snapshot;
    if (!health.passing) return { failure: health.error, advice: [] };
    const names = worker.models ?? models?.map(({ id }) => id) ?? [];
    const summary = `${runtime ?? 'an unknown runtime'}, ${names.length === 1 ? names[0] : `${names.length} models`}`;
    if (client.provider()) return { summary, advice: [] };
    const engine = { client, signal: AbortSignal.timeout(ADVICE_TIMEOUT_MS) };
    const flags = await runtimeNamed(runtime)
      .advise?.(engine, snapshot)
      .catch((error: unknown) => [`its settings could not be checked: ${messageOf(error)}`]);
    const setting = runtimeNamed(runtime).contextSetting ?? 'it';
    const windows = (models ?? [])
      .filter(({ context_tokens }) => (context_tokens ?? Infinity) < AGENT_CONTEXT_TOKENS)
      .map(
        ({ id, context_tokens }) =>
          `${id} has a context window of ${context_tokens} tokens, small for agents; raise ${setting}`,
      );
    return { summary, advice: [...(flags ?? []), ...windows] };
  } finally {
    client.close();
  }
}
