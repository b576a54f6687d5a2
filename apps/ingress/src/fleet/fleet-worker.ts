import type { EngineSnapshot, WorkerRecord } from '@turnout/protocol';
import type { Breaker } from '@turnout/routing';

/** One worker as this ingress sees it. */
export class FleetWorker {
  readonly id: string;
  snapshot: EngineSnapshot | undefined;

  constructor(
    public record: WorkerRecord,
    readonly breaker: Breaker,
  ) {
    this.id = record.id;
  }

  /** Null until the engine has told them. */
  get models(): readonly string[] | null {
    return this.record.models ?? this.snapshot?.models?.map(({ id }) => id) ?? null;
  }

  /** Infinity when unknown, so that no prompt is kept from it on a guess. */
  contextTokens(model: string): number {
    const detected = this.snapshot?.models?.find(({ id }) => id === model) ?? this.snapshot?.models?.[0];
    return this.record.context_tokens ?? detected?.context_tokens ?? Infinity;
  }
}
