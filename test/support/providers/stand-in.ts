import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import type { Sandbox } from '../sandbox';
import { anthropic } from './anthropic';
import { gemini } from './gemini';
import { openai, xai } from './openai';
import { type Fault, type Outcome, type ProviderApi, Refusal } from './provider-api';

export type ProviderKind = 'openai' | 'xai' | 'anthropic' | 'gemini';
const APIS: Record<ProviderKind, ProviderApi> = { openai, xai, anthropic, gemini };
const ACCOUNT_HEADERS = {
  openai: { 'openai-organization': 'account-1', 'openai-project': 'account-2' },
  anthropic: { 'anthropic-organization-id': 'account-1', 'anthropic-workspace-id': 'account-2' },
};

export interface ReceivedRequest {
  method: string;
  url: string;
  headers: IncomingHttpHeaders;
  raw: string;
  body: ReturnType<typeof JSON.parse>;
}

/** What the next inference call meets. */
export interface Plan {
  fault?: Fault;
  redirectTo?: string;
  /** Nothing is sent, not even headers, until this settles. */
  hold?: Promise<unknown>;
  /** A stream stops halfway: with the provider's overload event, or with a closed socket. */
  breakOff?: 'error' | 'close';
}

/**
 * A provider's API on loopback. It shares no code with the gateway, checks keys, and refuses the requests that the
 * provider is documented to refuse.
 */
export class ProviderStandIn {
  url = '';
  readonly requests: ReceivedRequest[] = [];
  readonly plans: Plan[] = [];
  down = false;

  constructor(
    readonly kind: ProviderKind,
    readonly keys: string[],
    readonly models: string[],
  ) {}

  get key(): string {
    return this.keys[0];
  }

  get calls(): ReceivedRequest[] {
    return this.requests.filter((request) => request.method === 'POST');
  }

  /** The entry for `workers:` in a config file. */
  get worker() {
    return { url: this.url, provider: this.kind, api_key: this.key };
  }

  async answer(request: ReceivedRequest, response: ServerResponse): Promise<void> {
    this.requests.push(request);
    const plan = (request.method === 'POST' && this.plans.shift()) || {};
    await plan.hold;
    response.setHeaders(new Headers(ACCOUNT_HEADERS[this.kind]));
    if (plan.redirectTo) return void response.writeHead(307, { location: plan.redirectTo }).end();
    const { status = 200, headers, json, events } = this.outcomeOf(request, plan);
    if (!events) {
      response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(json));
      return;
    }
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    if (!plan.breakOff) return void response.end(events.join(''));
    const half = events.slice(0, Math.floor(events.length / 2)).join('');
    if (plan.breakOff === 'error') response.end(half + APIS[this.kind].streamError);
    else response.write(half, () => response.destroy());
  }

  private outcomeOf(request: ReceivedRequest, plan: Plan): Outcome {
    const api = APIS[this.kind];
    if (this.down) return api.fault('overloaded');
    if (!this.keys.includes(api.keyOf(request.headers))) return api.fault('bad_key');
    if (plan.fault) return api.fault(plan.fault);
    try {
      const url = new URL(request.url, this.url);
      const outcome = request.method === 'GET' ? api.list(url, this.models) : api.call(url, request, this.models);
      return outcome ?? api.fault('not_found');
    } catch (error) {
      if (error instanceof Refusal) return api.invalid(error.message);
      throw error;
    }
  }
}

export async function startProvider(
  sandbox: Sandbox,
  kind: ProviderKind,
  { models = APIS[kind].models, keys = [`${kind}-secret-key`] } = {},
): Promise<ProviderStandIn> {
  const standIn = new ProviderStandIn(kind, keys, [...models]);
  const server = createServer({ keepAliveTimeout: 0 }, async (request, response) => {
    const raw = await text(request).catch(() => '');
    const { method, url, headers } = request;
    await standIn.answer({ method, url, headers, raw, body: raw ? JSON.parse(raw) : undefined }, response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  sandbox.defer(() => server.close().closeAllConnections());
  standIn.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return standIn;
}
