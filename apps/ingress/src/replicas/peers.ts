import { Injectable } from '@nestjs/common';
import { Listeners } from '@turnout/bus';
import { type ClusterNode, ServiceContext } from '@turnout/service';

/** The other ingress replicas that are not known to be down, oldest first. */
@Injectable()
export class Peers {
  all: readonly ClusterNode[] = [];
  private readonly listeners = new Listeners();

  constructor(private readonly context: ServiceContext) {
    context.cluster.onChange(({ heartbeat }) => heartbeat.service === 'ingress' && this.refresh());
    this.refresh();
  }

  /** Those that have finished starting and still send heartbeats. */
  get answering(): string[] {
    return this.all
      .filter(({ status }) => status === 'ALIVE' || status === 'LEAVING')
      .map(({ heartbeat }) => heartbeat.name);
  }

  /** Also called at once. */
  onChange(listener: () => void): () => void {
    listener();
    return this.listeners.add(listener);
  }

  private refresh(): void {
    const { cluster } = this.context;
    this.all = cluster.nodes
      .filter(({ heartbeat }) => heartbeat.service === 'ingress' && heartbeat.name !== cluster.name)
      .filter(({ status }) => status !== 'DOWN')
      .sort((a, b) => a.heartbeat.started_at_ms - b.heartbeat.started_at_ms);
    this.listeners.emit();
  }
}
