import type { Worker } from '../worker';
import { anyOf, candidates, CHARS_PER_TOKEN, lowest, type Choice } from './choice';

const ASSUMED_TOKENS_PER_REQUEST = 1024;
const ASSUMED_TOKENS_PER_SEC = 2000;
const KV_PRESSURE_WEIGHT = 0.15;
const MAX_KV_USAGE = 0.999;

export function roundRobin({ pool, usable }: Choice): Worker | undefined {
  const { workers } = pool;
  for (let tried = 0; tried < workers.length; tried++) {
    const worker = workers[pool.turn];
    pool.turn = (pool.turn + 1) % workers.length;
    if (usable(worker)) return worker;
  }
  return undefined;
}

export function uniformRandom(choice: Choice): Worker | undefined {
  return anyOf(candidates(choice), choice.random);
}

export function leastLoad(choice: Choice): Worker | undefined {
  return lowest(choice, expectedWaitSecs);
}

export function powerOfTwo(choice: Choice): Worker | undefined {
  const workers = candidates(choice);
  if (workers.length < 2) return workers[0];
  const firstIndex = Math.floor(choice.random() * workers.length);
  const offset = 1 + Math.floor(choice.random() * (workers.length - 1));
  const first = workers[firstIndex];
  const second = workers[(firstIndex + offset) % workers.length];
  return expectedWaitSecs(second) < expectedWaitSecs(first) ? second : first;
}

/** Workers own ranges of prompt length, unless the characters sent to them of late are uneven. */
export function bucket(choice: Choice): Worker | undefined {
  const { request, settings, nowMs } = choice;
  const { buckets } = choice.pool;
  buckets.advance(nowMs);
  const lightest = lowest(choice, (worker) => buckets.load(worker));
  if (!lightest) return undefined;
  const least = buckets.load(lightest);
  const most = candidates(choice).reduce((load, worker) => Math.max(load, buckets.load(worker)), 0);
  const uneven = most - least > settings.balance_abs_threshold && most > least * settings.balance_rel_threshold;
  const chars = Math.round(request.inputTokens * CHARS_PER_TOKEN);
  const owner = buckets.owner(chars);
  const worker = uneven || !choice.usable(owner) ? lightest : owner;
  buckets.record(worker, chars, nowMs);
  return worker;
}

/** SMG's score. Among workers that report nothing, it orders by requests in flight. */
function expectedWaitSecs({ engine, inFlight, tokensSinceReport }: Worker): number {
  if (!engine) return (inFlight * ASSUMED_TOKENS_PER_REQUEST) / ASSUMED_TOKENS_PER_SEC;
  const queuedTokens = engine.queuedTokens ?? (engine.waiting ?? 0) * ASSUMED_TOKENS_PER_REQUEST;
  const usage = Math.min(engine.kvUsage ?? 0, MAX_KV_USAGE);
  const queueSecs = (queuedTokens + tokensSinceReport) / (engine.tokensPerSec || ASSUMED_TOKENS_PER_SEC);
  return queueSecs + (KV_PRESSURE_WEIGHT * usage) / (1 - usage);
}
