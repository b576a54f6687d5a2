import { type Call, type Candidate, ClientLeft, NO_USAGE, type Placer, type Ticket } from '@turnout/admission';
import { rateLimitHeaders, Refusal } from '@turnout/admission';
import type { FleetWorker } from '../fleet/fleet-worker';
import type { Exchange } from '../inference/exchange';
import type { Pick, WorkerPicker } from '../inference/worker-picker';

interface Proposed extends Candidate {
  readonly pick: Pick;
}

/** What an attempt is known to have done, whatever its engine reported. */
export interface Work {
  /** The engine took the prompt. */
  readonly served: boolean;
  readonly complete: boolean;
  readonly outputTokensSeen: number;
}

/** Whether the caller's own key would go to a worker. */
export type BringsKey = (worker: FleetWorker) => boolean;

const withdraw = ({ pick }: Proposed): void => pick.placement.finish({ served: false });

function placerOf(picker: WorkerPicker, bringsKey: BringsKey): Placer<Proposed> {
  return {
    place(avoided) {
      const pick = picker.propose(avoided);
      if (!pick) return undefined;
      const { expectedCachedTokens } = pick.placement;
      return { pick, worker: pick.worker.record, expectedCachedTokens, usesCallerKey: bringsKey(pick.worker) };
    },
    withdraw,
  };
}

/** One request's ticket, joined to its routing and its reply. */
export class Pass {
  private expectedCachedTokens = 0;

  constructor(
    private readonly ticket: Ticket,
    private readonly call: Call,
    private readonly exchange: Exchange,
    /** Whose reply gets the rate-limit headers. */
    private readonly answered: Exchange,
    private readonly bringsKey: BringsKey,
  ) {}

  /** Picks a worker that has room, and waits for one if need be. */
  async admit(picker: WorkerPicker): Promise<Pick> {
    const { exchange, ticket, answered } = this;
    const { dialect } = answered.request.api;
    const sinceMs = performance.now();
    try {
      const { pick, expectedCachedTokens } = await this.admitToReadyWorker(picker);
      pick.placement.confirm();
      this.expectedCachedTokens = expectedCachedTokens;
      answered.sink.addHeaders?.(rateLimitHeaders(dialect, ticket.standings));
      return pick;
    } catch (error) {
      if (error instanceof Refusal) answered.sink.addHeaders?.(rateLimitHeaders(dialect, [error.standing]));
      throw error;
    } finally {
      exchange.queuedMs += performance.now() - sinceMs;
    }
  }

  /** Charges an attempt: what the engine reported, and estimates for what it did not. */
  attempted({ served, complete, outputTokensSeen }: Work): void {
    if (!served) return this.ticket.used(NO_USAGE);
    const { usage } = this.exchange;
    // An engine may ignore the field that the cap was read from, so a client that leaves pays for all it was sent.
    const seen = complete ? Math.min(outputTokensSeen, this.call.maxOutputTokens ?? Infinity) : outputTokensSeen;
    const used = {
      inputTokens: usage.inputTokens ?? this.call.inputTokens,
      cachedTokens: usage.cachedTokens ?? this.expectedCachedTokens,
      // A broken Anthropic stream has reported only the count of its first event.
      outputTokens: complete ? (usage.outputTokens ?? seen) : Math.max(usage.outputTokens ?? 0, seen),
    };
    // A spending cap counts the cost that the event shows, which has no discount that the engine did not report.
    this.ticket.used(used, usage.inputTokens === undefined ? used : { ...used, cachedTokens: usage.cachedTokens ?? 0 });
  }

  settle(): void {
    this.ticket.settle();
  }

  /** While a request waits, its client may leave and its worker may be drained. */
  private async admitToReadyWorker(picker: WorkerPicker): Promise<Proposed> {
    for (;;) {
      const proposed = await this.ticket.admit(placerOf(picker, this.bringsKey));
      if (!proposed) throw picker.noWorker();
      const { gone } = this.exchange.sink;
      if (!gone && picker.isReady(proposed.pick.worker)) return proposed;
      withdraw(proposed);
      if (gone) throw new ClientLeft();
    }
  }
}
