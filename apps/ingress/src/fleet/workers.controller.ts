import { Controller, Get, Query, UseGuards } from '@nestjs/common';
import { AdminGuard } from '../http/admin.guard';
import { Fleet } from './fleet';
import type { FleetWorker } from './fleet-worker';

@Controller('workers')
@UseGuards(AdminGuard)
export class WorkersController {
  constructor(private readonly fleet: Fleet) {}

  @Get()
  list(@Query('model') model?: string): object {
    const workers = [...this.fleet.workers.values()]
      .filter((worker) => model === undefined || worker.models?.includes(model))
      .sort((a, b) => a.record.url.localeCompare(b.record.url))
      .map((worker) => this.describe(worker));
    const stats = { prefill_count: 0, decode_count: 0, regular_count: workers.length };
    return { workers, total: workers.length, stats };
  }

  private describe(worker: FleetWorker): object {
    const { id, record, snapshot, models } = worker;
    const contextOf = (model: string): number | null =>
      Number.isFinite(worker.contextTokens(model)) ? worker.contextTokens(model) : null;
    return {
      id,
      url: record.url,
      source: record.source,
      status: record.status,
      is_healthy: record.status === 'ready',
      last_error: snapshot?.health.error ?? null,
      breaker: worker.breaker.state,
      load: this.fleet.router.inFlight(id),
      runtime_type: snapshot?.runtime ?? 'unspecified',
      model_id: models?.[0] ?? null,
      models: models?.map((model) => ({ id: model, context_tokens: contextOf(model) })) ?? null,
    };
  }
}
