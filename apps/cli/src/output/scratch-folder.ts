import { mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';

export const STOP_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/** Lends a folder that is removed afterwards, even if a signal ends the command. */
export async function withScratchFolder<T>(
  parent: string,
  use: (folder: string, stopped: AbortSignal) => Promise<T>,
): Promise<T> {
  const folder = mkdtempSync(join(parent, '.turnout-'));
  const stopped = new AbortController();
  const remove = (): void => {
    for (const signal of STOP_SIGNALS) process.off(signal, onSignal);
    rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
  };
  const onSignal = (signal: NodeJS.Signals): void => {
    stopped.abort();
    remove();
    process.kill(process.pid, signal);
  };
  for (const signal of STOP_SIGNALS) process.on(signal, onSignal);
  try {
    return await use(folder, stopped.signal);
  } finally {
    remove();
  }
}
