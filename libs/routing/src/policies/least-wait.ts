import { cachedTokens } from '../placement';
import type { Worker } from '../worker';
import { lowest, type Choice } from './choice';

/** The wait for a whole round of an engine's slots to come free, in queued tokens. */
const SLOT_ROUND_TOKENS = 2048;
/** Only breaks ties: a worker that has begun fewer conversations has more room for the next. */
const START_WEIGHT = 1e-3;
/** A preamble is copied to one more worker when its holders have this many conversations each. */
const CONVERSATIONS_PER_COPY = 2;
/** A match this small is not worth crowding a worker for. */
const SLIGHT_MATCH_SHARE = 1 / 8;

/** Picks the lowest sum of the work ahead of the request and the work it would add, in prefill tokens. */
export function leastWait(choice: Choice): Worker | undefined {
  const { request, match, settings, nowMs } = choice;
  const preambleBlocks = startsConversation(choice) ? match.blocks : 0;
  return lowest(choice, (worker) => {
    const { requests } = worker;
    // An idle worker is not charged for a shared preamble: otherwise its first holder would get every conversation.
    const heldBlocks = Math.max(match.blocksAt(worker.cache), requests === 0 ? preambleBlocks : 0);
    const missCost = settings.miss_weight * (request.inputTokens - cachedTokens(request, heldBlocks));
    const tieBreak = START_WEIGHT * worker.recentStarts;
    if (requests === 0) return missCost + tieBreak;
    const queuedTokens = worker.ownPrefillTokens(nowMs) + worker.replicas.prefillTokens;
    const decodeCost = settings.request_weight * requests + settings.active_token_weight * worker.activeTokens;
    return missCost + queuedTokens + decodeCost + slotWait(worker) + tieBreak;
  });
}

function startsConversation({ request, match }: Choice): boolean {
  if (match.continues) return false;
  return (
    match.siblings >= CONVERSATIONS_PER_COPY * match.holders ||
    match.blocks <= SLIGHT_MATCH_SHARE * request.blocks.length
  );
}

function slotWait({ spec: { slots }, requests }: Worker): number {
  return slots && requests >= slots ? (SLOT_ROUND_TOKENS * (requests - slots + 1)) / slots : 0;
}
