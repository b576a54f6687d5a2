import { Injectable, type OnModuleDestroy } from '@nestjs/common';
import { Table } from '@turnout/bus';
import { BUCKETS, messageOf, NODE_EVENTS, type NodeRecord, nodeRecordSchema } from '@turnout/protocol';
import { ServiceContext } from '@turnout/service';
import { Leadership } from './leadership';

const SWEEP_MS = 1_000;

/**
 * Publishes `node.status_changed`. The last status announced for each node is stored, so a change is announced once,
 * and one that happened while no discovery ran, or that ended the leader itself, is announced by the next leader.
 */
@Injectable()
export class NodeEvents implements OnModuleDestroy {
  private readonly announced: Table<NodeRecord>;
  private readonly unsubscribe: () => void;
  private readonly timer = setInterval(() => this.sweep(), SWEEP_MS);
  private writes = Promise.resolve();
  private writeCount = 0;

  constructor(
    private readonly context: ServiceContext,
    private readonly leadership: Leadership,
  ) {
    this.announced = new Table(context.bus.keyValue(BUCKETS.nodes), nodeRecordSchema, context.log);
    this.unsubscribe = context.cluster.onChange(({ heartbeat: { name, service, version }, status }) => {
      if (this.leads) this.record(name, { v: 1, service, version, status });
    });
  }

  async onModuleDestroy(): Promise<void> {
    clearInterval(this.timer);
    this.unsubscribe();
    await this.writes;
    this.announced.close();
  }

  private get leads(): boolean {
    return this.context.bus.connected && this.leadership.leads();
  }

  private sweep(): void {
    if (this.writeCount > 0 || !this.announced.synced || !this.leads) return;
    const unheard = new Set(this.announced.rows.keys());
    for (const { heartbeat, status } of this.context.cluster.nodes) {
      const { name, service, version } = heartbeat;
      unheard.delete(name);
      if (this.announced.rows.get(name)?.status !== status) this.record(name, { v: 1, service, version, status });
    }
    if (this.leadership.hasHeardEveryone) for (const name of unheard) this.record(name, undefined);
  }

  /** One at a time, so that a node's events keep their order. */
  private record(name: string, next: NodeRecord | undefined): void {
    this.writeCount++;
    this.writes = this.writes
      .then(() => this.write(name, next))
      .catch((error: unknown) => this.context.log.warn({ reason: messageOf(error) }, 'a node event has to wait'))
      .finally(() => this.writeCount--);
  }

  private async write(name: string, next: NodeRecord | undefined): Promise<void> {
    if (!this.context.bus.connected) return;
    const change = await this.announced.update(name, (row) => (row?.status === next?.status ? row : next));
    const { before, after } = change ?? {};
    const node = after ?? before;
    const status = after?.status ?? 'DOWN';
    if (!node || status === before?.status) return;
    const data = {
      name,
      service: node.service,
      version: node.version,
      status,
      previous_status: before?.status ?? null,
    };
    this.context.events.publish(NODE_EVENTS, 'status_changed', data);
  }
}
