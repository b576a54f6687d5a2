import { Injectable } from '@nestjs/common';
import { LORA_EVENTS, type LoraSet, UNKNOWN_LORA_SET, type WorkerRecord } from '@turnout/protocol';
import { FleetTables, ServiceContext } from '@turnout/service';
import type { Engine, LoraDriver } from '../runtimes/runtime';
import { buildLoraSet, type LoraNews } from './build-set';

/** Publishes each engine's adapter set. Only the adapter whose write lands announces it. */
@Injectable()
export class LoraSets {
  private readonly lastWritten = new Map<string, LoraSet>();

  constructor(
    private readonly context: ServiceContext,
    private readonly tables: FleetTables,
  ) {
    tables.lora.onChange((id, set) => set || this.lastWritten.delete(id));
  }

  /** Reads the engine's list, which changes nothing on it. Throws, leaving the set stale, when it does not answer. */
  async observe(worker: WorkerRecord, driver: LoraDriver | undefined, engine: Engine): Promise<LoraSet> {
    const adapters = await driver?.list(engine).catch(async (error: unknown) => {
      await this.publish(worker.id, { kind: 'unanswered' });
      throw error;
    });
    if (!adapters) return this.publish(worker.id, { kind: 'unsupported' });
    const warnings = driver?.warnings?.(worker) ?? [];
    return this.publish(worker.id, { kind: 'listed', adapters, warnings, at: new Date().toISOString() });
  }

  /** The newest set known here. The table's copy shows our own writes only after a round trip. */
  latest(workerId: string): LoraSet | undefined {
    const copy = this.tables.lora.rows.get(workerId);
    const own = this.lastWritten.get(workerId);
    return copy && own && own.revision > copy.revision ? own : copy;
  }

  async publish(worker_id: string, news: LoraNews): Promise<LoraSet> {
    const latest = this.latest(worker_id);
    if (latest && buildLoraSet(latest, news) === latest) return latest;
    let set: LoraSet = UNKNOWN_LORA_SET;
    const written = await this.tables.lora.update(worker_id, (stored) => (set = buildLoraSet(stored, news)));
    if (!written) return set;
    this.lastWritten.set(worker_id, set);
    const { state, adapters, observed_at, revision, warnings } = set;
    // An engine that never had adapters to tell of makes no noise.
    if (adapters || written.before?.adapters) {
      this.context.events.publish(LORA_EVENTS, 'changed', {
        worker_id,
        state,
        adapters,
        observed_at,
        revision,
        warnings,
      });
    }
    for (const warning of warnings) {
      if (!written.before?.warnings.includes(warning)) this.context.log.warn({ worker_id }, warning);
    }
    return set;
  }
}
