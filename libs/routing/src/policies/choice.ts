import type { Pool } from '../pool';
import type { Match, PrefixIndex } from '../prefix-index';
import type { RoutingSettings } from '../settings';
import type { RouteRequest } from '../types';
import type { Worker } from '../worker';

/** SMG sizes some things in characters, and takes a token for four of them. */
export const CHARS_PER_TOKEN = 4;

/** All that a policy may look at to place one request. */
export interface Choice {
  request: RouteRequest;
  pool: Pool;
  usable: (worker: Worker) => boolean;
  match: Match;
  /** Every prompt that `cache_aware` has placed, whatever the engines have evicted since. */
  history: PrefixIndex;
  settings: RoutingSettings;
  nowMs: number;
  random: () => number;
}

/** Returns a usable worker of the pool, or nothing if there is none. */
export type Policy = (choice: Choice) => Worker | undefined;

export function candidates({ pool, usable }: Choice): Worker[] {
  return pool.workers.filter(usable);
}

export function anyOf(workers: readonly Worker[], random: () => number): Worker | undefined {
  return workers[Math.floor(random() * workers.length)];
}

/** The usable worker with the lowest score; on a tie, the one that has processed least, then the first. */
export function lowest({ pool, usable }: Choice, score: (worker: Worker) => number): Worker | undefined {
  let best: Worker | undefined;
  let bestScore = Infinity;
  for (const worker of pool.workers) {
    const workerScore = score(worker);
    const better = !best || workerScore < bestScore || (workerScore === bestScore && worker.processed < best.processed);
    if (better && usable(worker)) {
      best = worker;
      bestScore = workerScore;
    }
  }
  return best;
}

export function leastBusy(choice: Choice): Worker | undefined {
  return lowest(choice, (worker) => worker.placed);
}

export function totalInFlight(workers: readonly Worker[]): number {
  return workers.reduce((sum, worker) => sum + worker.placed, 0);
}
