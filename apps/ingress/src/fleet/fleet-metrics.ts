import { Injectable } from '@nestjs/common';
import { WORKER_STATUSES } from '@turnout/protocol';
import { ServiceContext } from '@turnout/service';
import { Fleet } from './fleet';
import type { FleetWorker } from './fleet-worker';

/** No label names a worker: each pod that came and went would leave its series behind in Prometheus. */
@Injectable()
export class FleetMetrics {
  constructor(
    { metrics }: ServiceContext,
    private readonly fleet: Fleet,
  ) {
    const { router, workers } = fleet;
    metrics.gauge('workers', 'Workers in each state', ['status'], (gauge) => {
      for (const status of WORKER_STATUSES) gauge.set({ status }, 0);
      for (const { record } of workers.values()) gauge.inc({ status: record.status });
    });
    metrics.gauge('worker_breakers_open', 'Workers whose breaker is not closed', [], (gauge) =>
      gauge.set([...workers.values()].filter(({ breaker }) => breaker.state !== 'closed').length),
    );
    metrics.gauge('ready_engines', 'Ready engines, by base model', ['model'], (gauge) => {
      for (const [model, { record, reachable }] of this.engines())
        gauge.inc({ model }, Number(record.status === 'ready' && reachable));
    });
    metrics.gauge('queued_prefill_tokens', 'Prefill that this ingress has waiting at engines', ['model'], (gauge) => {
      // A decode worker's prompts are already counted at their prefill worker.
      for (const [model, { id, record }] of this.engines())
        gauge.inc({ model }, record.worker_type === 'decode' ? 0 : router.placedLoad(id).prefillTokens);
    });
    metrics.gauge('prefix_index_blocks', 'Size of the prefix index', [], (gauge) => gauge.set(router.indexBlocks));
  }

  /** Each engine with each of its base models. Providers are left out, since there is nothing of theirs to scale. */
  private engines(): [model: string, engine: FleetWorker][] {
    return [...this.fleet.workers.values()]
      .filter(({ provider }) => !provider)
      .flatMap((engine) => engine.models?.map((model): [string, FleetWorker] => [model, engine]) ?? []);
  }
}
