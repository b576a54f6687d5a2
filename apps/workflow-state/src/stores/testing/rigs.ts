import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { startRedis, useSandbox } from '@turnout/test-support';
import { Redis } from 'ioredis';
import { FileShelf } from '../file-shelf';
import { LocalStore } from '../local-store';
import type { PauseStore } from '../pause-store';
import { RedisStore } from '../redis-store';
import { MemoryShelf } from '../shelf';

export const BACKENDS = ['memory', 'file', 'redis'] as const;
export const TTL_MS = 100_000;
export const LEASE_MS = 10_000;

export const pause = (id: string, state = `state of ${id}`, tenant = null) => ({
  id,
  state,
  lifetime_ms: 1e9,
  label: { run_id: 'run', workflow: 'flow', tenant, step_index: 0, tool_round: 1, pending_tool_calls: 1 },
});

export const claim = (id: string, token = 'token', digest = 'digest', tenant = null) => ({ id, token, digest, tenant });

/** A store with a clock and limits that the test moves. */
export class Rig {
  store: PauseStore;
  nowMs = 1_800_000_000_000;
  unreadable: string[] = [];
  limits = { ttl_secs: 100, lease_secs: 10, max_state_bytes: 4000, max_entries: 100, max_total_bytes: 32_000 };
  private readonly prefix = randomUUID();

  constructor(
    readonly backend: string,
    readonly dir: string,
    private readonly redisUrl: string,
  ) {}

  /** Opens the store, or reopens it as a restart would. */
  async open(): Promise<this> {
    await this.store?.close();
    const [limits, nowMs] = [() => this.limits, () => this.nowMs];
    if (this.backend === 'redis') this.store = new RedisStore(new Redis(this.redisUrl), this.prefix, limits, nowMs);
    else if (this.backend === 'memory') this.store = new LocalStore(new MemoryShelf(), [], limits, nowMs);
    else {
      const shelf = await FileShelf.open(this.dir);
      this.store = new LocalStore(shelf, await shelf.recover((path) => this.unreadable.push(path)), limits, nowMs);
    }
    return this;
  }
}

export function useRigs(backend: string): () => Promise<Rig> {
  const sandbox = useSandbox('suite');
  let redisUrl: string;
  if (backend === 'redis') beforeAll(async () => void (redisUrl = (await startRedis(sandbox)).url));
  return () => {
    const rig = new Rig(backend, join(sandbox.dir(), 'workflows'), redisUrl);
    sandbox.defer(() => rig.store.close());
    return rig.open();
  };
}
