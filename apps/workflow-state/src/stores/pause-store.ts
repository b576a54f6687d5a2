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

export const STORE_FORMAT_VERSION = 1;

export interface StoreLimits {
  readonly ttl_secs: number;
  readonly lease_secs: number;
  readonly max_state_bytes: number;
  readonly max_entries: number;
  readonly max_total_bytes: number;
}

export interface Sweep {
  /** Pauses that ended without an answer. Each is reported once, to one replica. */
  readonly expired: PauseSummary[];
  /** Whether the batch was full, so that more may be due. */
  readonly more: boolean;
}

/**
 * Holds pauses, and then the replies that settled them. Each call is atomic, and may be repeated with the same
 * arguments when its answer was lost. Refusals are results; a rejection means that the store could not be reached.
 */
export interface PauseStore {
  /** Equal for two stores exactly when they hold the same data. */
  identity(): Promise<string>;
  create(pause: NewPause): Promise<'stored' | 'too_large' | 'full'>;
  /** The label of a pause or reply that `tenant` could claim. */
  peek(id: string, tenant: string | null): Promise<PauseLabel | undefined>;
  /** Never refused for lack of room. A claimed pause does not expire until its lease ends. */
  claim(claim: Claim): Promise<ClaimResult>;
  /** False once the lease has lapsed. */
  renew(lease: Lease): Promise<boolean>;
  release(lease: Lease): Promise<void>;
  /** Replaces the pause with its reply and adds the next pause. Any result but `stored` changes nothing. */
  settle(settlement: Settlement): Promise<'stored' | 'too_large' | 'full' | 'lost'>;
  /** Removes a pause, claimed or not. A stored reply is no pause. */
  delete(id: string): Promise<PauseSummary | undefined>;
  /** Oldest first. */
  list(offset: number, limit: number): Promise<PauseSummary[]>;
  /** Frees what has expired, and the room of lapsed claims. */
  sweep(limit: number): Promise<Sweep>;
  usage(): Promise<StoreUsage>;
  clear(): Promise<void>;
  /** Waits for the calls under way. */
  close(): Promise<void>;
}
