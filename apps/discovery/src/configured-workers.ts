import { Injectable } from '@nestjs/common';
import { configuredWorkers } from '@turnout/config';
import { workerIdOf } from '@turnout/protocol';
import { ServiceContext } from '@turnout/service';
import { WorkerRegistry, type WorkerSpec } from './worker-registry';

const SOURCE = 'config';

/** Makes the registry agree with `workers` and `--worker-urls`, and leaves workers from other sources alone. */
@Injectable()
export class ConfiguredWorkers {
  private readonly specs: () => Map<string, WorkerSpec>;

  constructor(
    private readonly context: ServiceContext,
    private readonly registry: WorkerRegistry,
  ) {
    this.specs = context.config.derive((config) => {
      // Field by field, so that a worker's key never reaches the bus.
      const specs = configuredWorkers(config).map((worker) => ({
        url: worker.url,
        source: SOURCE,
        models: worker.models,
        context_tokens: worker.context_tokens,
        worker_type: worker.worker_type,
        runtime_type: worker.runtime_type,
        bootstrap_port: worker.bootstrap_port,
        labels: worker.labels,
        priority: worker.priority,
        cost: worker.cost,
        health: worker.health,
        provider: worker.provider,
        byok: worker.byok,
        dialects: worker.dialects,
        max_output_tokens: worker.max_output_tokens,
      }));
      return new Map(specs.map((spec) => [workerIdOf(spec.url), spec]));
    });
  }

  async reconcile(): Promise<void> {
    if (!this.isNewestReplica()) return;
    const specs = this.specs();
    for (const spec of specs.values()) await this.registry.ensure(spec);
    for (const id of this.registry.workers.keys()) {
      if (specs.has(id)) continue;
      await this.registry.setStatus(id, ({ source, status }) => (source === SOURCE ? 'draining' : status));
    }
  }

  /** During a rolling update replicas hold different lists. The newest one's counts, so they do not fight. */
  private isNewestReplica(): boolean {
    const { cluster } = this.context;
    const replicas = cluster.alive('discovery');
    replicas.sort((a, b) => b.started_at_ms - a.started_at_ms || a.name.localeCompare(b.name));
    return replicas[0]?.name === cluster.name;
  }
}
