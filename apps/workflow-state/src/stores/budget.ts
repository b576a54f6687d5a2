import type { NewPause } from '@turnout/protocol';
import type { StoreLimits } from './pause-store';

/** Charged for each entry's label and bookkeeping, so that the budget also bounds the number of tiny entries. */
export const ENTRY_OVERHEAD_BYTES = 512;
const MOST_HEADROOM_BYTES = 4096;
const MOST_RESERVED_BYTES = 128 * 1024;

export function chargeFor(payload: string): number {
  return Buffer.byteLength(payload) + ENTRY_OVERHEAD_BYTES;
}

export function isTooLarge(pause: NewPause | undefined, limits: StoreLimits): boolean {
  return pause !== undefined && Buffer.byteLength(pause.state) > limits.max_state_bytes;
}

/** New runs leave an eighth of the budget alone, so that the runs in a full store can still finish. */
export function newPauseBudgetBytes(limits: StoreLimits): number {
  return Math.floor((limits.max_total_bytes * 7) / 8);
}

/** They also leave this much for each pause already stored, whose reply is likely to be longer than itself. */
export function headroomBytes(limits: StoreLimits): number {
  return Math.min(MOST_HEADROOM_BYTES, Math.floor(limits.max_total_bytes / 16));
}

/** What a claim sets aside beyond its pause's own bytes, as far as there is room. */
export function reservationBytes(limits: StoreLimits): number {
  return Math.min(MOST_RESERVED_BYTES, Math.floor(limits.max_total_bytes / 32));
}

export function ttlMs(limits: StoreLimits): number {
  return Math.ceil(limits.ttl_secs * 1000);
}

export function pauseTtlMs(pause: NewPause, limits: StoreLimits): number {
  return Math.min(pause.lifetime_ms, ttlMs(limits));
}

export function leaseMs(limits: StoreLimits): number {
  return Math.ceil(limits.lease_secs * 1000);
}
