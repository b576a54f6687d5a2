import { Injectable, type OnModuleDestroy, type OnModuleInit } from '@nestjs/common';
import { healthSettingsOf, messageOf } from '@turnout/protocol';
import { FleetTables, ServiceContext } from '@turnout/service';
import { ConfiguredWorkers } from './configured-workers';
import { Drains } from './drains';
import { inParallel } from './in-parallel';
import { KubernetesWorkers } from './kubernetes/kubernetes-workers';
import { PodView } from './kubernetes/pod-view';
import { nextStatus } from './lifecycle';
import { SidecarWorkers } from './sidecar-workers';
import { WorkerRegistry } from './worker-registry';

const SWEEP_MS = 1_000;

/**
 * Brings the registry in line with its sources and the latest probes. Each pass looks at the whole state rather than
 * at what changed, so whatever a pass misses or fails to write, the next one mends.
 */
@Injectable()
export class Reconciler implements OnModuleInit, OnModuleDestroy {
  private readonly subscriptions: (() => void)[] = [];
  private running: Promise<void> | undefined;
  private wanted = false;

  constructor(
    private readonly context: ServiceContext,
    private readonly tables: FleetTables,
    private readonly registry: WorkerRegistry,
    private readonly configured: ConfiguredWorkers,
    private readonly sidecars: SidecarWorkers,
    private readonly pods: KubernetesWorkers,
    private readonly podView: PodView,
    private readonly drains: Drains,
  ) {}

  onModuleInit(): void {
    const { registry, snapshots } = this.tables;
    const trigger = (): void => this.trigger();
    const timer = setInterval(trigger, SWEEP_MS);
    this.subscriptions.push(
      () => clearInterval(timer),
      ...[registry, snapshots].flatMap((table) => [table.onSync(trigger), table.onChange(trigger)]),
      this.context.config.onChange(trigger),
      this.podView.changes.add(trigger),
      this.context.cluster.onChange(trigger),
    );
  }

  async onModuleDestroy(): Promise<void> {
    for (const unsubscribe of this.subscriptions) unsubscribe();
    this.wanted = false;
    await this.running;
  }

  private trigger(): void {
    this.wanted = true;
    this.running ??= this.runWhileWanted();
  }

  private async runWhileWanted(): Promise<void> {
    do {
      await new Promise(setImmediate);
      this.wanted = false;
      try {
        if (this.tables.synced && this.context.bus.connected) await this.pass();
      } catch (error) {
        this.context.log.warn({ reason: messageOf(error) }, 'the registry could not be updated; trying again shortly');
      }
    } while (this.wanted);
    this.running = undefined;
  }

  private async pass(): Promise<void> {
    for (const source of [this.configured, this.sidecars, this.pods]) await source.reconcile();
    const config = this.context.config.current;
    const { snapshots, lora } = this.tables;
    await inParallel(this.registry.workers.values(), async ({ id, status }) => {
      const health = snapshots.rows.get(id)?.health;
      if (!health || status === 'draining') return;
      await this.registry.setStatus(id, (record) =>
        nextStatus(record.status, health, healthSettingsOf(config, record)),
      );
    });
    this.drains.review();
    for (const table of [snapshots, lora]) {
      for (const id of [...table.rows.keys()]) if (!this.registry.workers.has(id)) await table.delete(id);
    }
  }
}
