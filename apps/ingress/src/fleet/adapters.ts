import { Injectable, type OnApplicationShutdown } from '@nestjs/common';
import { type FrameStream, StreamEndpoint, type StreamListener } from '@turnout/bus';
import { type EngineCallHead, GatewayError, type Heartbeat, type NodeStatus, rankAdapters } from '@turnout/protocol';
import { ServiceContext } from '@turnout/service';
import type { FleetWorker } from './fleet-worker';

export type StreamControl = Pick<FrameStream, 'consumed' | 'reset'>;

export interface CallOpener {
  call(adapter: string, head: EngineCallHead, body: readonly Buffer[], listener: StreamListener): StreamControl;
}

/** The way to the engines: which adapter takes a worker's calls, and the streams to it. */
@Injectable()
export class Adapters implements CallOpener, OnApplicationShutdown {
  private readonly endpoint: StreamEndpoint;
  private usable: Heartbeat[] = [];
  private chosen = new WeakMap<FleetWorker, string>();

  constructor(private readonly context: ServiceContext) {
    this.endpoint = new StreamEndpoint(context.bus, context.cluster.name, context.log);
    context.cluster.onChange(() => this.refresh());
    this.refresh();
  }

  get available(): boolean {
    return this.usable.length > 0;
  }

  /** The worker's owner, which is the next in line as soon as the first is suspected. */
  adapterOf(worker: FleetWorker): string {
    if (!this.context.bus.connected) throw new GatewayError('bus_unavailable', 'NATS is unreachable');
    const name = this.chosen.get(worker) ?? rankAdapters(worker.record, this.usable).at(0);
    if (name === undefined) throw new GatewayError('no_available_workers', 'no engine adapter is running');
    this.chosen.set(worker, name);
    return name;
  }

  call(adapter: string, head: EngineCallHead, body: readonly Buffer[], listener: StreamListener): FrameStream {
    const stream = this.endpoint.open(adapter, head, listener);
    for (const piece of body) stream.write(piece);
    stream.end();
    return stream;
  }

  suspect(adapter: string): void {
    this.context.cluster.suspect(adapter);
  }

  onApplicationShutdown(): Promise<void> {
    return this.endpoint.close();
  }

  private refresh(): void {
    const adapters = this.context.cluster.nodes.filter(({ heartbeat }) => heartbeat.service === 'engine-adapter');
    const having = (wanted: NodeStatus): Heartbeat[] =>
      adapters.filter(({ status }) => status === wanted).map(({ heartbeat }) => heartbeat);
    const alive = having('ALIVE');
    // A suspected adapter is the last resort of the workers that no live one can serve.
    const covered = new Set(alive.map(({ sidecar }) => sidecar?.name));
    this.usable = [...alive, ...having('SUSPECTED').filter(({ sidecar }) => !covered.has(sidecar?.name))];
    this.chosen = new WeakMap();
  }
}
