import { Injectable } from '@nestjs/common';
import { CLIENT_DIALECTS, FormBody, type RequestBody } from '@turnout/dialects';
import { GatewayError } from '@turnout/protocol';
import { ServiceContext } from '@turnout/service';
import { logIds, traceparentOf } from '@turnout/telemetry';
import { Dispatcher } from '../../dispatch/dispatcher';
import { Fallbacks } from '../../dispatch/fallbacks';
import { RecentBodies } from '../../dispatch/recent-bodies';
import type { Told } from '../../dispatch/reporting/request-event';
import { RequestReporter } from '../../dispatch/reporting/request-reporter';
import { StoredResponses } from '../../dispatch/responses/stored-responses';
import { Tenants } from '../../fleet/tenants';
import { type Ending, rejection, toGatewayError } from '../../request/ending';
import type { Exchange } from '../../request/exchange';
import type { InferenceRequest, RequestHead } from '../../request/inference-request';
import { need } from '../../request/memory';
import { sendRefusal } from '../../request/refusals';
import { type ReplySink, sendError } from '../../request/reply-sink';
import { statelessSessionOf } from '../../request/session-headers';
import { HeavyTurns } from '../../upstream/heavy-turns';
import { Workflows } from '../../workflows/workflows';

/** The path of an inference request, from its bytes to its one closing event. */
@Injectable()
export class Gateway {
  constructor(
    private readonly context: ServiceContext,
    private readonly bodies: RecentBodies,
    private readonly fallbacks: Fallbacks,
    private readonly dispatcher: Dispatcher,
    private readonly reporter: RequestReporter,
    private readonly workflows: Workflows,
    private readonly responses: StoredResponses,
    private readonly tenants: Tenants,
    private readonly turns: HeavyTurns,
  ) {}

  /** Resolves when the reply has ended. It never rejects: every failure goes to the sink. */
  async handle(request: InferenceRequest, sink: ReplySink): Promise<void> {
    const exchange = { request, sink, span: this.reporter.open(request) };
    this.end(exchange, await this.serve(exchange, request).catch(rejection));
  }

  /** Answers and reports a request that was turned away before its body was in. */
  refuse(request: RequestHead, error: unknown, sink: ReplySink): void {
    this.end({ request, sink, span: this.reporter.open(request) }, rejection(error));
  }

  private async serve(exchange: Exchange, request: InferenceRequest): Promise<Ending> {
    const { api, headers, memory } = request;
    const turn = this.turns.turnFor(request.body);
    if (turn) await turn;
    const body =
      api.name === 'transcriptions'
        ? await FormBody.read(api, request.body, headers['content-type'])
        : this.bodies.read(request);
    // A workflow counts its calls itself.
    if (request.parentId === undefined) need(memory, body.json.heldBytes - request.body.length);
    if (CLIENT_DIALECTS[api.name] !== 'responses') return this.route(exchange, body);
    const { body: resolved, unresolved } = await this.responses.resolve(request, body);
    if (resolved !== body) need(memory, resolved.json.heldBytes);
    const storing = this.responses.sinkFor(request, resolved, exchange.sink);
    const ending = await this.route({ ...exchange, sink: storing ?? exchange.sink, unresolved }, resolved);
    await storing?.flush();
    return ending;
  }

  private async route(exchange: Exchange, body: RequestBody): Promise<Ending> {
    const { request } = exchange;
    request.requestedModel = body.model;
    if (request.parentId === undefined) this.tenants.checkAdapterFields(request.tenant, body);
    if (exchange.unresolved && this.workflows.isNamedBy(body)) throw exchange.unresolved;
    // A workflow parses the whole body, which takes longer than the pass that read it.
    const turn = request.parentId === undefined && this.turns.turnFor(body.json.bytes);
    if (turn) await turn;
    let run = request.parentId === undefined ? this.workflows.match(body) : undefined;
    if (run?.leadsToModel) run = await this.workflows.confirm(exchange, run);
    if (run) return this.workflows.serve(exchange, run, (call, sink) => this.handle(call, sink));
    if (!this.context.bus.connected) throw new GatewayError('bus_unavailable', 'NATS is unreachable');
    return this.fallbacks.run(
      exchange,
      body.model,
      (link) => this.dispatcher.dispatch(exchange, body, link),
      () => statelessSessionOf(request, body),
    );
  }

  /** The one place where a request ends. */
  private end(exchange: Exchange, ending: Ending): void {
    this.reporter.close(exchange, ending, this.tell(exchange, ending));
  }

  /** Sends the client what it has not been told yet. */
  private tell({ request, sink, span }: Exchange, { result, attempts, decisive, ranWorkflow }: Ending): Told {
    if (result.kind === 'failed') {
      return { outcome: 'failed', status: sink.status, errorCode: result.errorCode, errorStatus: result.status };
    }
    if (result.kind === 'refused') {
      const errorStatus = sendRefusal(sink, request, result.refusal);
      return { outcome: 'failed', status: sink.status, errorCode: 'upstream_refused', errorStatus };
    }
    if (result.kind !== 'error') return { outcome: result.kind, status: sink.status };
    if (sink.gone) return { outcome: 'cancelled', status: sink.status };
    const error = toGatewayError(result.error, this.context.log, logIds(request.id, traceparentOf(span)));
    sendError(sink, request.api, error, decisive && { 'x-turnout-worker': decisive.workerId });
    const outcome = attempts.length > 0 || ranWorkflow ? 'failed' : 'rejected';
    return { outcome, status: sink.status, errorCode: error.code, errorStatus: error.status };
  }
}
