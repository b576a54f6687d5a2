import { Injectable } from '@nestjs/common';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';

/** Each pass over a body of this size takes a few milliseconds. */
const HEAVY_BYTES = 2 ** 19;
const LONG_PASS_MS = 20;
/** A token needs several turns to get from its engine to its client. */
const REST_MS = 5;

/** Lets one pass over a large body run in each turn of the event loop, so that streams flow between them. */
@Injectable()
export class HeavyTurns {
  private last: Promise<void> = Promise.resolve();

  /** Undefined for a body that need not wait. The queue is bounded by the memory budget. */
  turnFor({ length }: { readonly length: number }): Promise<void> | undefined {
    if (length < HEAVY_BYTES) return undefined;
    const turn = this.last.then(() => nextTurn());
    this.last = turn.then(restIfLong);
    return turn;
  }
}

async function restIfLong(): Promise<void> {
  const startedAtMs = performance.now();
  await nextTurn();
  if (performance.now() - startedAtMs > LONG_PASS_MS) await sleep(REST_MS);
}
