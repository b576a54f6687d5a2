import type { RoutingFact } from '@turnout/protocol';
import type { SharedPlacement } from '@turnout/routing';

const BYTES_PER_HASH = Int32Array.BYTES_PER_ELEMENT;
/** Everything in a fact but its hashes or response id, as JSON. */
const FACT_OVERHEAD_BYTES = 160;
/** The most that JSON spends on one character. */
const ESCAPED_CHAR_BYTES = 6;
/** Small enough that reading one does not hold up requests. */
const MAX_BATCH_BYTES = 256 * 1024;

/** The room for facts in one bus message. */
export function batchBytes(maxPayloadBytes: number): number {
  return Math.min(MAX_BATCH_BYTES, Math.floor(maxPayloadBytes * 0.9));
}

/** A prompt too long for one batch is shared by its beginning, which is enough to send its next turn after it. */
export function factOf({ workerId, blocks, tokensPerBlock, pin }: SharedPlacement, roomBytes: number): RoutingFact {
  const fittingHashes = Math.floor(((roomBytes - FACT_OVERHEAD_BYTES) * 3) / 4 / BYTES_PER_HASH);
  const bytes = Buffer.from(blocks.buffer, blocks.byteOffset, Math.min(blocks.length, fittingHashes) * BYTES_PER_HASH);
  return { worker_id: workerId, blocks: bytes.toString('base64'), tokens_per_block: tokensPerBlock, pin };
}

export function placementOf(fact: Extract<RoutingFact, { blocks: string }>): SharedPlacement {
  const blocks = new Int32Array(Math.floor(Buffer.byteLength(fact.blocks, 'base64') / BYTES_PER_HASH));
  Buffer.from(blocks.buffer).write(fact.blocks, 'base64');
  return { workerId: fact.worker_id, blocks, tokensPerBlock: fact.tokens_per_block, pin: fact.pin };
}

/** Groups facts, in order, into lists that each fit one message. */
export function* inBatches(facts: Iterable<RoutingFact>, roomBytes: number): Generator<RoutingFact[], void> {
  let batch: RoutingFact[] = [];
  let usedBytes = 0;
  for (const fact of facts) {
    const bytes =
      FACT_OVERHEAD_BYTES + ('blocks' in fact ? fact.blocks.length : fact.response_id.length * ESCAPED_CHAR_BYTES);
    if (batch.length > 0 && usedBytes + bytes > roomBytes) {
      yield batch;
      batch = [];
      usedBytes = 0;
    }
    batch.push(fact);
    usedBytes += bytes;
  }
  if (batch.length > 0) yield batch;
}
