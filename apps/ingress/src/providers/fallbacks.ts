import { Injectable } from '@nestjs/common';
import { Refusal } from '@turnout/admission';
import { isContextOverflow } from '@turnout/dialects';
import { type ErrorCode, type FallbackReason, GatewayError } from '@turnout/protocol';
import { ServiceContext } from '@turnout/service';
import { Tenants } from '../admission/tenants';
import { Fleet } from '../fleet/fleet';
import { ModelCatalog } from '../fleet/model-catalog';
import type { Ending, Exchange } from '../inference/exchange';

/** One model's place in a request's chain. */
export interface Link {
  readonly model: string;
  readonly ownEnginesOnly?: boolean;
  readonly isFallback?: boolean;
  readonly hasFallback?: boolean;
}

type Result = { readonly ending: Ending } | { readonly error: unknown };
type Setback = Result & {
  readonly reason: FallbackReason;
  readonly place: Pick<Exchange, 'model' | 'workerId' | 'provider'>;
};

const REASONS: Partial<Record<ErrorCode, FallbackReason>> = {
  no_available_workers: 'failure',
  upstream_failed: 'failure',
  upstream_timeout: 'failure',
  rate_limit_exceeded: 'overload',
  queue_full: 'overload',
  queue_timeout: 'overload',
};

/** Takes a request down its model's fallback chain, as far as its tenant may go. */
@Injectable()
export class Fallbacks {
  private readonly chains: () => ReadonlyMap<string, string[]>;

  constructor(
    { config }: ServiceContext,
    private readonly fleet: Fleet,
    private readonly catalog: ModelCatalog,
    private readonly tenants: Tenants,
  ) {
    this.chains = config.derive(({ fallbacks }) => new Map(Object.entries(fallbacks)));
  }

  /** Calls `serve` for one model after another. If all fail, the first one's failure stands, or else an overflow. */
  run(exchange: Exchange, name: string | undefined, serve: (link: Link) => Promise<Ending>): Promise<Ending> {
    const { tenant } = exchange.request;
    const model = this.catalog.resolve(name, tenant);
    // A tenant that may use a workflow may use its models through it.
    const isWorkflowStep = exchange.request.parentId !== undefined;
    if (!isWorkflowStep) this.tenants.checkModel(tenant, model, name);
    const ownEnginesOnly = !this.tenants.mayUseProviders(tenant);
    const chain = this.chains().get(name ?? model) ?? this.chains().get(model);
    if (ownEnginesOnly && this.isOnlyAtProviders(model) && this.allModelsKnown()) {
      throw new GatewayError(
        'forbidden',
        `only providers serve ${JSON.stringify(model)}, and this tenant may not use them`,
      );
    }
    if (!chain) return serve({ model: this.catalog.groupOf(model, tenant).model, ownEnginesOnly });
    const later = chain
      .map((entry) => this.catalog.resolve(entry))
      .filter(
        (next) =>
          this.fleet.groups.has(next) &&
          (isWorkflowStep || this.tenants.mayUse(tenant, next)) &&
          !(ownEnginesOnly && this.isOnlyAtProviders(next)),
      );
    const models = [...new Set([model, ...later])];
    const links = models.map((next, index) => ({
      model: next,
      ownEnginesOnly,
      isFallback: index > 0,
      hasFallback: index < models.length - 1,
    }));
    return follow(exchange, links, serve);
  }

  private allModelsKnown(): boolean {
    return [...this.fleet.workers.values()].every((worker) => worker.models !== null);
  }

  private isOnlyAtProviders(model: string): boolean {
    return this.fleet.groups.get(model)?.hasOnlyProviders ?? false;
  }
}

async function follow(exchange: Exchange, links: Link[], serve: (link: Link) => Promise<Ending>): Promise<Ending> {
  const setbacks: Setback[] = [];
  for (const link of links) {
    if (link.isFallback) exchange.fallback = { from: links[0].model, reason: setbacks[0].reason };
    const result = await serve(link).then(
      (ending): Result => ({ ending }),
      (error: unknown) => ({ error }),
    );
    const reason = exchange.status === undefined && !exchange.sink.gone ? reasonOf(result, link) : undefined;
    if (!reason) return settle(result);
    const { model, workerId, provider } = exchange;
    setbacks.push({ ...result, reason, place: { model, workerId, provider } });
  }
  // An agent can act on an overflow, by compacting.
  const told = setbacks.find(({ reason }) => reason === 'context_overflow') ?? setbacks[0];
  Object.assign(exchange, told.place);
  return settle(told);
}

function settle(result: Result): Ending {
  if ('error' in result) throw result.error;
  return result.ending;
}

/** Undefined when the result should go to the client. */
function reasonOf(result: Result, link: Link): FallbackReason | undefined {
  if ('error' in result) {
    if (!(result.error instanceof GatewayError)) return undefined;
    if (result.error instanceof Refusal && result.error.holdsForAnyModel) return undefined;
    // The request was fine for the model it named, so it is not to blame if a fallback cannot take it.
    if (link.isFallback && result.error.status === 400) return 'failure';
    return result.error.options.overloaded ? 'overload' : REASONS[result.error.code];
  }
  const { refusal } = result.ending;
  if (!refusal) return undefined;
  if (isContextOverflow(refusal.status, refusal.body)) return 'context_overflow';
  if (refusal.status === 429) return 'overload';
  return link.isFallback || refusal.status === 408 ? 'failure' : undefined;
}
