import type { HealthSettings } from '@turnout/protocol';
import type { EngineClient } from './engine-client';

/** A long prefill can hold up an engine's health route, so a ready engine with work in hand gets this many timeouts. */
const BUSY_TIMEOUTS = 6;

/** Whether the engine has a health route. Throws when that says, or shows by its silence, that the engine is unwell. */
export async function checkHealth(
  client: EngineClient,
  settings: HealthSettings & { readonly health_check_endpoint: string },
  wasPassing: boolean,
): Promise<boolean> {
  const path = settings.health_check_endpoint;
  const chunksBefore = client.replyChunks;
  const patience = new AbortController();
  let timeouts = 0;
  const timer = setInterval(() => {
    if (wasPassing && client.isBusy && ++timeouts < BUSY_TIMEOUTS) return;
    patience.abort(new DOMException('no answer in time', 'TimeoutError'));
  }, settings.health_check_timeout_secs * 1000);
  try {
    const { status } = await client.get(path, patience.signal);
    // Ollama and many compatible servers have none.
    if (status === 404 || status === 405) return false;
    if (status >= 300) throw new Error(`GET ${path} answered ${status}`);
    return true;
  } catch (error) {
    // Its replies show that it is alive.
    if (patience.signal.aborted && client.replyChunks > chunksBefore) return true;
    throw error;
  } finally {
    clearInterval(timer);
  }
}
