import { Injectable, type OnApplicationShutdown } from '@nestjs/common';
import { callRpcOverStream, StreamEndpoint } from '@turnout/bus';
import { GatewayError, RESPONSE_OWNER_DIGITS, RESPONSE_RPCS, responsesEndpointOf, type Rpc } from '@turnout/protocol';
import { ServiceContext } from '@turnout/service';
import { hash } from 'node:crypto';

const TIMEOUT_MS = 5_000;

type Tenant = string | null;

const digestOf = (names: Tenant[]): string => hash('sha256', JSON.stringify(names));

function keysOf(tenant: Tenant, ids: readonly string[]): string[] {
  const owner = digestOf([tenant]).slice(0, RESPONSE_OWNER_DIGITS);
  return ids.map((id) => owner + digestOf([tenant, id]).slice(RESPONSE_OWNER_DIGITS));
}

/** Calls the keeper of stored Responses. Rejects with `response_store_unavailable`. */
@Injectable()
export class ResponseClient implements OnApplicationShutdown {
  private streams: StreamEndpoint | undefined;

  constructor(private readonly context: ServiceContext) {}

  /** The oldest, so that every ingress asks the same one, whose store may be its own. */
  get keeper(): string | undefined {
    return this.context.cluster.oldest('workflow-state', ({ keeps_responses }) => keeps_responses === true);
  }

  async put(tenant: Tenant, entries: readonly (readonly [id: string, value: string])[]): Promise<void> {
    const keys = keysOf(
      tenant,
      entries.map(([id]) => id),
    );
    await this.call(RESPONSE_RPCS.put, {
      entries: entries.map(([, value], at): [string, string] => [keys[at], value]),
    });
  }

  async get(tenant: Tenant, ids: readonly string[]): Promise<(string | null)[]> {
    return (await this.call(RESPONSE_RPCS.get, { keys: keysOf(tenant, ids) })).values;
  }

  async sizes(tenant: Tenant, ids: readonly string[]): Promise<(number | null)[]> {
    return (await this.call(RESPONSE_RPCS.sizes, { keys: keysOf(tenant, ids) })).byte_counts;
  }

  async delete(tenant: Tenant, ids: readonly string[]): Promise<void> {
    await this.call(RESPONSE_RPCS.delete, { keys: keysOf(tenant, ids) });
  }

  async onApplicationShutdown(): Promise<void> {
    await this.streams?.close();
  }

  private async call<Request extends object, Reply extends object>(
    rpc: Rpc<Request, Reply>,
    request: Request,
  ): Promise<Reply> {
    const { bus, cluster, log } = this.context;
    const { keeper } = this;
    try {
      if (keeper === undefined) throw new Error('no workflow-state is running');
      this.streams ??= new StreamEndpoint(bus, responsesEndpointOf(cluster.name), log);
      return await callRpcOverStream(this.streams, responsesEndpointOf(keeper), rpc, request, {
        timeoutMs: TIMEOUT_MS,
      });
    } catch (cause) {
      const message =
        'stored responses are kept by workflow-state, which does not answer; send the whole input instead';
      throw new GatewayError('response_store_unavailable', message, { cause });
    }
  }
}
