import { Injectable, type OnApplicationShutdown } from '@nestjs/common';
import { resolveKey } from '@turnout/config';
import { type Provider, providerOf } from '@turnout/protocol';
import { FleetTables, ServiceContext } from '@turnout/service';
import { EngineClient } from './engine-client';
import { Sidecar } from './sidecar';

/** A client for each registered worker. No message on the bus can make an adapter call any other address. */
@Injectable()
export class EngineClients implements OnApplicationShutdown {
  private readonly clients = new Map<string, EngineClient>();
  private readonly keysByUrl: () => Map<string, string | undefined>;

  constructor(
    private readonly context: ServiceContext,
    private readonly tables: FleetTables,
    private readonly sidecar: Sidecar,
  ) {
    this.keysByUrl = context.config.derive(
      ({ workers }) => new Map(workers.map((worker) => [worker.url, resolveKey(worker, `the worker ${worker.url}`)])),
    );
    tables.registry.onChange((id, record) => !record && this.retire(id));
    // Pools take their timeouts when they are made.
    context.config.onChange(() => this.retireAll());
  }

  for(workerId: string): EngineClient | undefined {
    const existing = this.clients.get(workerId);
    if (existing) return existing;
    const worker = this.tables.registry.rows.get(workerId);
    if (!worker || !this.sidecar.serves(worker)) return undefined;
    const { url } = worker;
    const detected = providerOf({ url });
    const provider = (): Provider | undefined => this.tables.registry.rows.get(workerId)?.provider ?? detected;
    const client = new EngineClient(url, () => this.keysByUrl().get(url), this.context.config.current, provider);
    this.clients.set(workerId, client);
    return client;
  }

  onApplicationShutdown(): void {
    this.retireAll();
  }

  private retireAll(): void {
    for (const id of this.clients.keys()) this.retire(id);
  }

  private retire(workerId: string): void {
    this.clients.get(workerId)?.retire();
    this.clients.delete(workerId);
  }
}
