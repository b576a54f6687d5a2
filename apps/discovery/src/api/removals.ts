import { Injectable, type OnApplicationShutdown } from '@nestjs/common';
import { Table } from '@turnout/bus';
import { BUCKETS } from '@turnout/protocol';
import { ServiceContext } from '@turnout/service';
import { z } from 'zod';

const removalSchema = z.object({ v: z.literal(1), witnesses: z.array(z.string()) });

/**
 * Configured workers that were removed by API. A removal holds while a discovery replica that ran at the time still
 * runs, so a restart brings the worker back, as its config says.
 */
@Injectable()
export class Removals implements OnApplicationShutdown {
  private readonly table: Table<z.infer<typeof removalSchema>>;

  constructor(private readonly context: ServiceContext) {
    this.table = new Table(context.bus.keyValue(BUCKETS.removals), removalSchema, context.log);
  }

  async note(workerId: string): Promise<void> {
    await this.table.putIfChanged(workerId, { v: 1, witnesses: this.replicas() });
  }

  /** Reads the store itself, since the local copy may be behind the registry's. */
  async holds(workerId: string): Promise<boolean> {
    if (this.isWitnessed(this.table.rows.get(workerId)?.witnesses)) return true;
    let holds = false;
    await this.table.update(workerId, (removal) => {
      holds = this.isWitnessed(removal?.witnesses);
      return holds ? removal : undefined;
    });
    return holds;
  }

  /** A worker that leaves the config and returns to it is a new one. */
  async keepOnly(configured: ReadonlyMap<string, unknown>): Promise<void> {
    for (const id of [...this.table.rows.keys()]) if (!configured.has(id)) await this.table.update(id, () => undefined);
  }

  onApplicationShutdown(): void {
    this.table.close();
  }

  private isWitnessed(witnesses: string[] = []): boolean {
    return witnesses.length > 0 && this.replicas().some((name) => witnesses.includes(name));
  }

  private replicas(): string[] {
    return this.context.cluster.nodes
      .filter(({ heartbeat, status }) => heartbeat.service === 'discovery' && status !== 'DOWN')
      .map(({ heartbeat }) => heartbeat.name);
  }
}
