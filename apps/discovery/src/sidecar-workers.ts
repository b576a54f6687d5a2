import { Injectable } from '@nestjs/common';
import { sidecarWorkerSchema, workerIdOf } from '@turnout/protocol';
import { ServiceContext } from '@turnout/service';
import { inParallel } from './in-parallel';
import { Leadership } from './leadership';
import { WorkerRegistry, type WorkerSpec } from './worker-registry';

const SOURCE = 'sidecar';
const CLEARED = Object.fromEntries(Object.keys(sidecarWorkerSchema.shape).map((field) => [field, undefined]));

/** Makes the registry agree with the workers that sidecar adapters announce in their heartbeats. */
@Injectable()
export class SidecarWorkers {
  constructor(
    private readonly context: ServiceContext,
    private readonly registry: WorkerRegistry,
    private readonly leadership: Leadership,
  ) {}

  async reconcile(): Promise<void> {
    if (!this.leadership.leads()) return;
    const { specs, heard } = this.announced();
    await inParallel(specs.values(), (spec) => this.registry.ensure(spec));
    for (const { id, source, sidecar = '' } of [...this.registry.workers.values()]) {
      const isGone = source === SOURCE && !specs.has(id) && (heard.has(sidecar) || this.leadership.hasHeardEveryone);
      if (isGone) await this.registry.setStatus(id, () => 'draining');
    }
  }

  private announced(): { specs: Map<string, WorkerSpec>; heard: Set<string> } {
    const specs = new Map<string, WorkerSpec>();
    const heard = new Set<string>();
    const nodes = this.context.cluster.nodes.sort((a, b) => a.heartbeat.started_at_ms - b.heartbeat.started_at_ms);
    for (const { heartbeat, status } of nodes) {
      if (!heartbeat.sidecar) continue;
      const { name, workers } = heartbeat.sidecar;
      heard.add(name);
      if (status === 'LEAVING' || status === 'DOWN') continue;
      for (const worker of workers) {
        specs.set(workerIdOf(worker.url, name), { ...CLEARED, ...worker, source: SOURCE, sidecar: name });
      }
    }
    return { specs, heard };
  }
}
