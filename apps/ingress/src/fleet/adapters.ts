import { Injectable, type OnApplicationShutdown } from '@nestjs/common';
import { type FrameStream, StreamEndpoint, type StreamListener } from '@turnout/bus';
import { type EngineCallHead, GatewayError, type NodeStatus, rankAdapters } from '@turnout/protocol';
import { ServiceContext } from '@turnout/service';
import type { FleetWorker } from './fleet-worker';

/** The way to the engines: which adapter takes a worker's calls, and the streams to it. */
@Injectable()
export class Adapters implements OnApplicationShutdown {
  private readonly endpoint: StreamEndpoint;
  private names: string[] = [];
  private chosen = new WeakMap<FleetWorker, string>();

  constructor(private readonly context: ServiceContext) {
    this.endpoint = new StreamEndpoint(context.bus, context.cluster.name, context.log);
    context.cluster.onChange(() => this.refresh());
    this.refresh();
  }

  get available(): boolean {
    return this.names.length > 0;
  }

  /** The worker's owner, which is the next in line as soon as the first is suspected. */
  adapterOf(worker: FleetWorker): string {
    if (!this.context.bus.connected) throw new GatewayError('bus_unavailable', 'NATS is unreachable');
    if (!this.available) throw new GatewayError('no_available_workers', 'no engine adapter is running');
    let name = this.chosen.get(worker);
    if (name === undefined) this.chosen.set(worker, (name = rankAdapters(worker.id, this.names)[0]));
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
    const named = (wanted: NodeStatus): string[] =>
      adapters.filter(({ status }) => status === wanted).map(({ heartbeat }) => heartbeat.name);
    const alive = named('ALIVE');
    this.names = alive.length > 0 ? alive : named('SUSPECTED');
    this.chosen = new WeakMap();
  }
}
