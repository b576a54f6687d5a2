import { randomBytes } from 'node:crypto';

const POOL_BYTES = 4096;

/** Secure random bytes, drawn in bulk: a call to the generator costs about the same for ten as for thousands. */
export class RandomPool {
  private pool = Buffer.alloc(0);
  private used = 0;

  readonly take = (count: number): Buffer => {
    if (this.used + count > this.pool.length) [this.pool, this.used] = [randomBytes(Math.max(POOL_BYTES, count)), 0];
    return this.pool.subarray(this.used, (this.used += count));
  };
}
