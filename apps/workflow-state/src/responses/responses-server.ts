import { Injectable, type OnModuleDestroy, type OnModuleInit } from '@nestjs/common';
import { RpcStreamServer } from '@turnout/bus';
import { GatewayError, messageOf, RESPONSE_RPCS, responsesEndpointOf } from '@turnout/protocol';
import { ServiceContext } from '@turnout/service';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { backendOf, connectRedis } from '../open-store';
import { LocalResponseStore } from './local-response-store';
import { RedisResponseStore } from './redis-response-store';
import type { ResponseLimits, ResponseStore } from './response-store';

const SWEEP_MS = 30_000;

/** Keeps stored Responses for the ingresses. Its store opens on first use, and its failures are only those calls'. */
@Injectable()
export class ResponsesServer implements OnModuleInit, OnModuleDestroy {
  private readonly endpoint: RpcStreamServer;
  private opening: Promise<ResponseStore> | undefined;
  private timer: NodeJS.Timeout | undefined;
  private storedBytes = 0;

  constructor(private readonly context: ServiceContext) {
    const { bus, cluster, log, metrics } = context;
    this.endpoint = new RpcStreamServer(bus, responsesEndpointOf(cluster.name), log, ({ subject }, request) =>
      this.answer(subject, request),
    );
    metrics.gauge('stored_responses_bytes', 'Bytes counted against responses.max_total_bytes', [], (gauge) =>
      gauge.set(this.storedBytes),
    );
  }

  onModuleInit(): void {
    this.context.cluster.announce({ keeps_responses: true });
    // What an earlier process left must expire, whether or not anyone asks for it.
    this.timer = setInterval(() => (this.opening ?? existsSync(this.folder)) && void this.sweep(), SWEEP_MS);
  }

  async onModuleDestroy(): Promise<void> {
    clearInterval(this.timer);
    await this.endpoint.close();
    await (await this.opening?.catch(() => undefined))?.close();
  }

  private get folder(): string {
    const { data_dir, bus_prefix } = this.context.config.current;
    return join(data_dir, 'responses', 'v1', bus_prefix);
  }

  private async answer(subject: string, request: unknown): Promise<object> {
    const { put, get, sizes, delete: remove } = RESPONSE_RPCS;
    try {
      const store = await this.open();
      if (subject === get.subject) return { values: await store.get(get.request.parse(request).keys) };
      if (subject === sizes.subject) return { byte_counts: await store.sizes(sizes.request.parse(request).keys) };
      if (subject === put.subject) await store.put(put.request.parse(request).entries);
      else await store.delete(remove.request.parse(request).keys);
      return {};
    } catch (error) {
      this.context.log.warn({ reason: messageOf(error) }, 'the store of responses failed');
      throw new GatewayError('response_store_unavailable', 'the store of responses cannot be reached');
    }
  }

  private async sweep(): Promise<void> {
    this.storedBytes = await this.open()
      .then((store) => store.sweep())
      .catch(() => this.storedBytes);
  }

  private open(): Promise<ResponseStore> {
    return (this.opening ??= this.openNow().catch((error: unknown) => {
      this.opening = undefined;
      throw error;
    }));
  }

  private async openNow(): Promise<ResponseStore> {
    const { config } = this.context;
    const limits = (): ResponseLimits => config.current.responses;
    const backend = backendOf(config.current);
    if (backend !== 'redis') return LocalResponseStore.open(backend === 'file' ? this.folder : undefined, limits);
    const redis = await connectRedis(this.context, 'stored responses cannot be read or kept');
    return new RedisResponseStore(redis, config.current.bus_prefix, limits);
  }
}
