import { randomUUID } from 'node:crypto';
import {
  type Claim,
  type ClaimResult,
  type Lease,
  type NewPause,
  type PauseLabel,
  pauseLabelSchema,
  type PauseSummary,
  type Settlement,
  type StoreUsage,
} from '@turnout/protocol';
import { redialIfSilent } from '@turnout/redis';
import type { Redis } from 'ioredis';
import {
  chargeFor,
  headroomBytes,
  isTooLarge,
  leaseMs,
  newPauseBudgetBytes,
  pauseTtlMs,
  reservationBytes,
  ttlMs,
} from './budget';
import { type PauseStore, STORE_FORMAT_VERSION, type StoreLimits, type Sweep } from './pause-store';
import { KEY_NAMES, type ScriptName, SCRIPTS } from './redis-scripts';

type SummaryRow = [id: string, label: string, bytes: number, createdAtMs: number, expiresAtMs: number, claimed: number];
type ScriptRunner = Record<`pause:${ScriptName}`, (...args: string[]) => Promise<unknown>>;

const readLabel = (text: string): PauseLabel => pauseLabelSchema.parse(JSON.parse(text));

function toSummary([id, label, bytes, created_at_ms, expires_at_ms, claimed]: SummaryRow): PauseSummary {
  return { id, label: readLabel(label), bytes, created_at_ms, expires_at_ms, claimed: claimed === 1 };
}

/** The store that replicas share. Each call is one Lua script. It owns `redis`, and closes it. */
export class RedisStore implements PauseStore {
  private readonly keys: string[];

  constructor(
    private readonly redis: Redis,
    prefix: string,
    private readonly limits: () => StoreLimits,
    private readonly nowMs?: () => number,
  ) {
    this.keys = KEY_NAMES.map((name) => `{${prefix}:workflows:v${STORE_FORMAT_VERSION}}:${name}`);
    for (const { name, lua } of SCRIPTS) redis.defineCommand(`pause:${name}`, { numberOfKeys: this.keys.length, lua });
  }

  async identity(): Promise<string> {
    return `redis ${await this.run<string>('identity', { candidate: randomUUID() })}`;
  }

  async create(pause: NewPause): Promise<'stored' | 'too_large' | 'full'> {
    const limits = this.limits();
    if (isTooLarge(pause, limits)) return 'too_large';
    const room = {
      max_entries: limits.max_entries,
      budget: newPauseBudgetBytes(limits),
      headroom: headroomBytes(limits),
    };
    return this.run('create', { pause: this.describe(pause), ...room }, pause.state);
  }

  async peek(id: string, tenant: string | null): Promise<PauseLabel | undefined> {
    const label = await this.run<string | null>('peek', { id, tenant });
    return label === null ? undefined : readLabel(label);
  }

  async claim(claim: Claim): Promise<ClaimResult> {
    const limits = this.limits();
    const args = {
      lease: leaseMs(limits),
      reserve: reservationBytes(limits),
      budget: limits.max_total_bytes,
      ...claim,
    };
    const [outcome, payload] = await this.run<[ClaimResult['outcome'], string]>('claim', args);
    if (outcome === 'claimed') return { outcome, state: payload, lease_ms: args.lease };
    return outcome === 'replayed' ? { outcome, reply: payload } : { outcome };
  }

  async renew({ id, token }: Lease): Promise<boolean> {
    return (await this.run('renew', { id, token, lease: leaseMs(this.limits()) })) === 1;
  }

  async release({ id, token }: Lease): Promise<void> {
    await this.run('release', { id, token });
  }

  async settle({ reply, next, ...claim }: Settlement): Promise<'stored' | 'too_large' | 'full' | 'lost'> {
    const limits = this.limits();
    if (isTooLarge(next, limits)) return 'too_large';
    const args = { bytes: chargeFor(reply), ttl: ttlMs(limits), budget: limits.max_total_bytes, ...claim };
    return this.run('settle', { next: next && this.describe(next), ...args }, reply, next?.state ?? '');
  }

  async delete(id: string): Promise<PauseSummary | undefined> {
    const row = await this.run<SummaryRow | null>('delete', { id });
    return row ? toSummary(row) : undefined;
  }

  async list(offset: number, limit: number): Promise<PauseSummary[]> {
    return (await this.run<SummaryRow[]>('list', { offset, limit })).map(toSummary);
  }

  async sweep(limit: number): Promise<Sweep> {
    const [swept, rows] = await this.run<[number, SummaryRow[]]>('sweep', { limit });
    return { expired: rows.map(toSummary), more: swept === limit };
  }

  async usage(): Promise<StoreUsage> {
    const [pauses, replies, bytes] = await this.run<number[]>('usage', {});
    return { pauses, replies, bytes };
  }

  async clear(): Promise<void> {
    await this.run('clear', {});
  }

  async close(): Promise<void> {
    // QUIT is answered after every earlier command. It fails when there is no connection to close.
    await this.redis.quit().catch(() => this.redis.disconnect());
  }

  private describe(pause: NewPause): object {
    const { id, label, state } = pause;
    const ttl = pauseTtlMs(pause, this.limits());
    return { id, label: JSON.stringify(label), tenant: label.tenant, bytes: chargeFor(state), ttl };
  }

  private run<T>(script: ScriptName, args: object, ...payloads: string[]): Promise<T> {
    const runner = this.redis as unknown as ScriptRunner;
    const time = String(this.nowMs?.() ?? '');
    const send = (): Promise<unknown> =>
      runner[`pause:${script}`](...this.keys, time, JSON.stringify(args), ...payloads);
    return redialIfSilent(this.redis, send) as Promise<T>;
  }
}
