import { type EngineSnapshot, type Provider, providerOf, type WorkerRecord } from '@turnout/protocol';
import type { Breaker } from '@turnout/routing';
import { WorkerLora } from '../lora/worker-lora';

const RUNTIMES_WITH_ADAPTERS = ['vllm', 'sglang', 'llamacpp'];

/** One worker as this ingress sees it. */
export class FleetWorker {
  readonly id: string;
  snapshot: EngineSnapshot | undefined;
  /** False while adapters run, but none that may serve this worker: its sidecar is gone, say. */
  reachable = true;
  private readonly providerByHost: Provider | undefined;

  constructor(
    public record: WorkerRecord,
    readonly breaker: Breaker,
    readonly lora = new WorkerLora(),
  ) {
    this.id = record.id;
    this.providerByHost = providerOf({ url: record.url });
  }

  /** Undefined for one of the team's own engines. */
  get provider(): Provider | undefined {
    return this.record.provider ?? this.providerByHost;
  }

  maxOutputTokens(model: string): number | undefined {
    return this.record.max_output_tokens ?? this.snapshot?.models?.find(({ id }) => id === model)?.max_output_tokens;
  }

  /** Null until the engine has told them. */
  get models(): readonly string[] | null {
    return this.record.models ?? this.snapshot?.models?.map(({ id }) => id) ?? null;
  }

  /** Whether it takes requests and may have adapters, but has never listed them. */
  get hidesAdapters(): boolean {
    const isUntold = this.record.status === 'ready' && this.lora.set.state === 'unknown';
    return isUntold && RUNTIMES_WITH_ADAPTERS.includes(this.snapshot?.runtime ?? '');
  }

  /** Infinity when unknown, so that no prompt is kept from it on a guess. */
  contextTokens(model: string): number {
    const detected = this.snapshot?.models?.find(({ id }) => id === model) ?? this.snapshot?.models?.[0];
    return this.record.context_tokens ?? detected?.context_tokens ?? Infinity;
  }
}
