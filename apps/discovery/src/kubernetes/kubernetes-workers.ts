import { Injectable, type OnModuleDestroy, type OnModuleInit } from '@nestjs/common';
import { Listeners } from '@turnout/bus';
import { type Config, kubernetesShape, type KubernetesSettings } from '@turnout/config';
import { type Heartbeat, isLeaving, MAX_WORKERS, messageOf } from '@turnout/protocol';
import { ServiceContext } from '@turnout/service';
import type { Metrics } from '@turnout/telemetry';
import { WorkerKeys } from '../api/worker-keys';
import { inParallel } from '../in-parallel';
import { Leadership } from '../leadership';
import { WorkerRegistry, type WorkerSpec } from '../worker-registry';
import { connectPodApi } from './pod-api';
import { PodFleet, selectorsOf } from './pod-fleet';
import { POD_UID_LABEL, SOURCE } from './pod-workers';

const SYNC_BUCKETS_SECS = [0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60];

const fingerprintOf = (config: Config): string =>
  JSON.stringify(Object.keys(kubernetesShape).map((key) => config[key as keyof KubernetesSettings]));

/** Makes the registry agree with the cluster's pods, and leaves workers from other sources alone. */
@Injectable()
export class KubernetesWorkers implements OnModuleInit, OnModuleDestroy {
  readonly changes = new Listeners();
  private pods: PodFleet | undefined;
  private cachedWorkers: Map<string, WorkerSpec> | undefined;
  private view: Heartbeat['pods'];
  private fingerprint: string | undefined;
  private lastFailure: string | undefined;
  private unsubscribe: (() => void) | undefined;
  private readonly counters: Record<'registrations' | 'deregistrations' | 'errors', ReturnType<Metrics['counter']>>;
  private readonly syncDuration: ReturnType<Metrics['histogram']>;

  constructor(
    private readonly context: ServiceContext,
    private readonly registry: WorkerRegistry,
    private readonly leadership: Leadership,
    private readonly keys: WorkerKeys,
  ) {
    const { config, metrics } = context;
    config.require(selectorsOf);
    this.counters = {
      registrations: metrics.counter('discovery_registrations_total', 'Workers registered from pods'),
      deregistrations: metrics.counter('discovery_deregistrations_total', 'Workers drained for their pods'),
      errors: metrics.counter('discovery_errors_total', 'Lists and watches of pods that failed'),
    };
    this.syncDuration = metrics.histogram(
      'discovery_sync_duration_seconds',
      'Time to bring the registry in line with the pods',
      [],
      SYNC_BUCKETS_SECS,
    );
    metrics.gauge('discovery_workers_discovered', 'Workers that ready pods offer', [], (gauge) =>
      gauge.set(this.view === 'known' ? this.offered().size : 0),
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
    return this.view === 'unknown' ? (this.lastFailure ?? 'the pods have not been listed yet') : undefined;
  }

  async reconcile(): Promise<void> {
    if (this.view === undefined) {
      const nobodyWatches = this.context.cluster.nodes.every((node) => !node.heartbeat.pods || node.status === 'DOWN');
      if (nobodyWatches && this.leadership.hasHeardEveryone) await this.drainAllBut(new Map());
    } else if (this.view === 'known' && this.leadership.leads(({ pods }) => pods === 'known')) {
      // Only a replica that can see the cluster leads, so one that is cut off from it holds nobody up.
      const stopTimer = this.syncDuration.startTimer();
      const offered = this.offered();
      await this.drainAllBut(offered);
      await this.register(offered);
      stopTimer();
    }
  }

  private offered(): Map<string, WorkerSpec> {
    return (this.cachedWorkers ??= this.pods?.workers() ?? new Map<string, WorkerSpec>());
  }

  /** A new pod at an old address is drained too, so that it starts afresh. */
  private async drainAllBut(offered: ReadonlyMap<string, WorkerSpec>): Promise<void> {
    await inParallel(this.registry.workers.values(), async (record) => {
      const { id, source, labels } = record;
      if (source !== SOURCE || isLeaving(record)) return;
      if (offered.has(id) && offered.get(id)?.labels?.[POD_UID_LABEL] === labels?.[POD_UID_LABEL]) return;
      const drained = await this.registry.setStatus(id, (stored) =>
        stored.source === SOURCE ? 'draining' : stored.status,
      );
      if (drained) this.counters.deregistrations.inc();
    });
  }

  private async register(offered: ReadonlyMap<string, WorkerSpec>): Promise<void> {
    await inParallel(offered, async ([id, spec]) => {
      const record = this.registry.workers.get(id);
      if (record && record.source !== SOURCE) return;
      // A key given to the worker API was for the pod that had this address then.
      if (record && record.labels?.[POD_UID_LABEL] !== spec.labels?.[POD_UID_LABEL]) await this.keys.set(id, undefined);
      if (!record && this.registry.workers.size >= MAX_WORKERS) {
        this.warnOnce(`the registry is full at ${MAX_WORKERS} workers`);
      } else if (await this.registry.ensure(spec)) this.counters.registrations.inc();
    });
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
    const view = config.current.service_discovery ? seen : undefined;
    if (view !== this.view) {
      this.view = view;
      this.lastFailure = undefined;
      cluster.announce({ pods: view });
    }
    this.changes.emit();
  }

  private failed(error: unknown): void {
    this.counters.errors.inc();
    this.warnOnce(messageOf(error));
  }

  private warnOnce(reason: string): void {
    if (reason !== this.lastFailure) this.context.log.warn({ reason }, 'Kubernetes discovery is held up');
    this.lastFailure = reason;
  }
}
