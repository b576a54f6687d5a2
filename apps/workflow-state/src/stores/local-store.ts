import type {
  Claim,
  ClaimResult,
  Lease,
  NewPause,
  PauseLabel,
  PauseSummary,
  Settlement,
  StoreUsage,
} from '@turnout/protocol';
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
import type { PauseStore, StoreLimits, Sweep } from './pause-store';
import type { Entry, Shelf } from './shelf';

const MOST_WAITING_CALLS = 4096;

interface Slot extends Entry {
  /** Never shelved: a restart ends every claim, and the claimants' clients retry. */
  claim?: { readonly token: string; readonly untilMs: number; readonly reservedBytes: number };
}

const heldBytes = (slot: Slot): number => slot.bytes + (slot.claim?.reservedBytes ?? 0);
const dueAtMs = (slot: Slot): number => slot.claim?.untilMs ?? slot.expires_at_ms;

/** The memory and file stores: one process decides, one call at a time, and a shelf keeps the payloads. */
export class LocalStore implements PauseStore {
  private readonly slots = new Map<string, Slot>();
  private pauseCount = 0;
  private usedBytes = 0;
  /** Nothing is due before this, which spares most sweeps their scan. */
  private firstDueMs = Infinity;
  private lastCall: Promise<unknown> = Promise.resolve();
  private waitingCalls = 0;

  constructor(
    private readonly shelf: Shelf,
    shelved: readonly Entry[],
    private readonly limits: () => StoreLimits,
    private readonly nowMs: () => number = Date.now,
  ) {
    for (const entry of shelved) this.index(entry.id, entry);
  }

  async identity(): Promise<string> {
    return this.shelf.identity;
  }

  create(pause: NewPause): Promise<'stored' | 'too_large' | 'full'> {
    return this.inTurn(async () => {
      const limits = this.limits();
      if (isTooLarge(pause, limits)) return 'too_large';
      if (this.slots.has(pause.id)) return 'stored';
      const entry = this.entryFor(pause);
      if (this.pauseCount >= limits.max_entries) return 'full';
      const spokenForBytes = this.usedBytes + this.pauseCount * headroomBytes(limits);
      if (spokenForBytes + entry.bytes > newPauseBudgetBytes(limits)) return 'full';
      await this.shelf.put(entry, pause.state);
      this.index(entry.id, entry);
      return 'stored';
    });
  }

  async peek(id: string, tenant: string | null): Promise<PauseLabel | undefined> {
    const label = this.live(id)?.label;
    return label?.tenant === tenant ? label : undefined;
  }

  claim({ id, token, tenant, digest }: Claim): Promise<ClaimResult> {
    return this.inTurn(async (): Promise<ClaimResult> => {
      const slot = this.live(id);
      if (!slot || slot.label.tenant !== tenant) return { outcome: 'not_found' };
      if (slot.settled?.digest === digest) return { outcome: 'replayed', reply: await this.shelf.read(id) };
      if (slot.settled) return { outcome: 'conflict' };
      if (this.isClaimed(slot) && slot.claim?.token !== token) return { outcome: 'busy' };
      const state = await this.shelf.read(id);
      const limits = this.limits();
      const freeBytes = limits.max_total_bytes - this.usedBytes + (slot.claim?.reservedBytes ?? 0);
      const reservedBytes = Math.max(0, Math.min(reservationBytes(limits), freeBytes));
      this.index(id, { ...slot, claim: { token, untilMs: this.nowMs() + leaseMs(limits), reservedBytes } });
      return { outcome: 'claimed', state, lease_ms: leaseMs(limits) };
    });
  }

  renew(lease: Lease): Promise<boolean> {
    return this.inTurn(async () => {
      const slot = this.heldBy(lease);
      if (!slot?.claim) return false;
      this.index(slot.id, { ...slot, claim: { ...slot.claim, untilMs: this.nowMs() + leaseMs(this.limits()) } });
      return true;
    });
  }

  release({ id, token }: Lease): Promise<void> {
    return this.inTurn(async () => {
      const slot = this.slots.get(id);
      if (slot?.claim?.token === token) this.index(id, { ...slot, claim: undefined });
    });
  }

  settle(settlement: Settlement): Promise<'stored' | 'too_large' | 'full' | 'lost'> {
    const { id, token, digest, reply, next } = settlement;
    return this.inTurn(async () => {
      const limits = this.limits();
      if (isTooLarge(next, limits)) return 'too_large';
      if (this.slots.get(id)?.settled?.token === token) return 'stored';
      const slot = this.heldBy(settlement);
      if (!slot) return 'lost';
      const settled: Entry = {
        id,
        label: slot.label,
        bytes: chargeFor(reply),
        created_at_ms: slot.created_at_ms,
        expires_at_ms: this.nowMs() + ttlMs(limits),
        settled: { token, digest, next_id: next?.id },
      };
      const nextEntry = next && { ...this.entryFor(next), parent_id: id };
      const growthBytes = settled.bytes + (nextEntry?.bytes ?? 0) - heldBytes(slot);
      if (growthBytes > 0 && this.usedBytes + growthBytes > limits.max_total_bytes) return 'full';

      // The reply's write is the commit. Recovery drops a next pause that its parent does not name.
      if (nextEntry) await this.shelf.put(nextEntry, next.state);
      await this.shelf.put(settled, reply).catch(async (error: unknown) => {
        if (next) await this.shelf.remove(next.id);
        throw error;
      });
      this.index(id, settled);
      if (nextEntry) this.index(nextEntry.id, nextEntry);
      return 'stored';
    });
  }

  delete(id: string): Promise<PauseSummary | undefined> {
    return this.inTurn(async () => {
      const slot = this.live(id);
      if (!slot || slot.settled) return undefined;
      await this.remove(id);
      return this.summaryOf(slot);
    });
  }

  async list(offset: number, limit: number): Promise<PauseSummary[]> {
    return [...this.slots.values()]
      .filter((slot) => !slot.settled)
      .sort((a, b) => a.created_at_ms - b.created_at_ms || (a.id < b.id ? -1 : 1))
      .slice(offset, offset + limit)
      .map((slot) => this.summaryOf(slot));
  }

  sweep(limit: number): Promise<Sweep> {
    return this.inTurn(async () => {
      const nowMs = this.nowMs();
      const expired: PauseSummary[] = [];
      if (nowMs < this.firstDueMs) return { expired, more: false };
      let swept = 0;
      let firstDueMs = Infinity;
      for (const slot of this.slots.values()) {
        if (dueAtMs(slot) > nowMs) firstDueMs = Math.min(firstDueMs, dueAtMs(slot));
        else if (swept++ === limit) return { expired, more: true };
        else if (slot.expires_at_ms > nowMs) {
          this.index(slot.id, { ...slot, claim: undefined });
          firstDueMs = Math.min(firstDueMs, slot.expires_at_ms);
        } else {
          await this.remove(slot.id);
          if (!slot.settled) expired.push(this.summaryOf(slot));
        }
      }
      this.firstDueMs = firstDueMs;
      return { expired, more: false };
    });
  }

  async usage(): Promise<StoreUsage> {
    return { pauses: this.pauseCount, replies: this.slots.size - this.pauseCount, bytes: this.usedBytes };
  }

  clear(): Promise<void> {
    return this.inTurn(async () => {
      for (const id of this.slots.keys()) await this.remove(id);
    });
  }

  async close(): Promise<void> {
    await this.lastCall;
    await this.shelf.close();
  }

  private async inTurn<T>(call: () => Promise<T>): Promise<T> {
    if (this.waitingCalls >= MOST_WAITING_CALLS) throw new Error(`${MOST_WAITING_CALLS} calls wait for the disk`);
    this.waitingCalls++;
    const result = this.lastCall.then(call).finally(() => this.waitingCalls--);
    this.lastCall = result.catch(() => undefined);
    return result;
  }

  /** The only place where the index changes, so the totals cannot drift from it. */
  private index(id: string, slot: Slot | undefined): void {
    const old = this.slots.get(id);
    if (old) this.count(old, -1);
    if (!slot) return void this.slots.delete(id);
    this.count(slot, 1);
    this.slots.set(id, slot);
    this.firstDueMs = Math.min(this.firstDueMs, dueAtMs(slot));
  }

  private count(slot: Slot, sign: 1 | -1): void {
    this.usedBytes += sign * heldBytes(slot);
    if (!slot.settled) this.pauseCount += sign;
  }

  private async remove(id: string): Promise<void> {
    await this.shelf.remove(id);
    this.index(id, undefined);
  }

  private isClaimed(slot: Slot): boolean {
    return slot.claim !== undefined && slot.claim.untilMs > this.nowMs();
  }

  private live(id: string): Slot | undefined {
    const slot = this.slots.get(id);
    return slot && (slot.expires_at_ms > this.nowMs() || this.isClaimed(slot)) ? slot : undefined;
  }

  private heldBy({ id, token }: Lease): Slot | undefined {
    const slot = this.slots.get(id);
    return slot?.claim?.token === token && this.isClaimed(slot) ? slot : undefined;
  }

  private entryFor(pause: NewPause): Entry {
    const nowMs = this.nowMs();
    const expires_at_ms = nowMs + pauseTtlMs(pause, this.limits());
    return { id: pause.id, label: pause.label, bytes: chargeFor(pause.state), created_at_ms: nowMs, expires_at_ms };
  }

  private summaryOf(slot: Slot): PauseSummary {
    const { id, label, bytes, created_at_ms, expires_at_ms } = slot;
    return { id, label, bytes, created_at_ms, expires_at_ms, claimed: this.isClaimed(slot) };
  }
}
