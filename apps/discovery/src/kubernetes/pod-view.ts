import { Injectable, type OnModuleDestroy, type OnModuleInit } from '@nestjs/common';
import { Listeners } from '@turnout/bus';
import { type Config, kubernetesShape, type KubernetesSettings } from '@turnout/config';
import { type Heartbeat, messageOf } from '@turnout/protocol';
import { ServiceContext } from '@turnout/service';
import type { Metrics } from '@turnout/telemetry';
import type { WorkerSpec } from '../worker-registry';
import { connectPodApi } from './pod-api';
import { PodFleet, selectorsOf } from './pod-fleet';

const fingerprintOf = (config: Config): string =>
  JSON.stringify(Object.keys(kubernetesShape).map((key) => config[key as keyof KubernetesSettings]));

/** What this replica sees of the cluster, under whichever settings are current. */
@Injectable()
export class PodView implements OnModuleInit, OnModuleDestroy {
  readonly changes = new Listeners();
  /** Undefined while service discovery is off. */
  state: Heartbeat['pods'];
  private pods: PodFleet | undefined;
  private cachedWorkers: Map<string, WorkerSpec> | undefined;
  private fingerprint: string | undefined;
  private lastFailure: string | undefined;
  private unsubscribe: (() => void) | undefined;
  private readonly errors: ReturnType<Metrics['counter']>;

  constructor(private readonly context: ServiceContext) {
    const { config, metrics } = context;
    config.require(selectorsOf);
    this.errors = metrics.counter('discovery_errors_total', 'Lists and watches of pods that failed');
    metrics.gauge('discovery_workers_discovered', 'Workers that ready pods offer', [], (gauge) =>
      gauge.set(this.state === 'known' ? this.offered().size : 0),
    );
  }

  async onModuleInit(): Promise<void> {
    const { config } = this.context;
    await this.follow(config.current);
    this.unsubscribe = config.onChange((next) => void this.follow(next).catch((error) => this.failed(error)));
  }

  onModuleDestroy(): void {
    this.unsubscribe?.();
    this.fingerprint = undefined;
    this.pods?.stop();
  }

  notReadyReason(): string | undefined {
    return this.state === 'unknown' ? (this.lastFailure ?? 'the pods have not been listed yet') : undefined;
  }

  offered(): Map<string, WorkerSpec> {
    return (this.cachedWorkers ??= this.pods?.workers() ?? new Map<string, WorkerSpec>());
  }

  private async follow(config: Config): Promise<void> {
    const fingerprint = fingerprintOf(config);
    if (fingerprint === this.fingerprint) return;
    this.fingerprint = fingerprint;
    this.pods?.stop();
    this.pods = undefined;
    this.podsChanged();
    if (!config.service_discovery) return;
    const api = await connectPodApi(config.kubeconfig).catch((error: unknown) => {
      // So that the next reload tries again.
      this.fingerprint = undefined;
      throw error;
    });
    if (fingerprint !== this.fingerprint || this.pods) return;
    const listener = { changed: () => this.podsChanged(), failed: (error: unknown) => this.failed(error) };
    this.pods = new PodFleet(api, config, this.context.log, listener);
  }

  private podsChanged(): void {
    const { cluster, config } = this.context;
    this.cachedWorkers = undefined;
    const seen = this.pods?.known ? 'known' : 'unknown';
    const state = config.current.service_discovery ? seen : undefined;
    if (state !== this.state) {
      this.state = state;
      this.lastFailure = undefined;
      cluster.announce({ pods: state });
    }
    this.changes.emit();
  }

  private failed(error: unknown): void {
    this.errors.inc();
    this.warnOnce(messageOf(error));
  }

  warnOnce(reason: string): void {
    if (reason !== this.lastFailure) this.context.log.warn({ reason }, 'Kubernetes discovery is held up');
    this.lastFailure = reason;
  }
}
