import { Injectable } from '@nestjs/common';
import { hashPrompt, type RequestBody } from '@turnout/dialects';
import { GatewayError } from '@turnout/protocol';
import { ServiceContext } from '@turnout/service';
import { logIds, traceparentOf } from '@turnout/telemetry';
import { Tenants } from '../admission/tenants';
import { Capturer } from '../capture/capturer';
import { Continuations } from '../continuation/continuations';
import { toGatewayError } from '../http/error.filter';
import { Fallbacks, type Link } from '../providers/fallbacks';
import { sendRefusal } from '../translation/refusals';
import { Workflows } from '../workflows/workflows';
import { type Ending, Exchange, type Job } from './exchange';
import type { InferenceRequest, RequestHead } from './inference-request';
import { RecentBodies } from './recent-bodies';
import { type ReplySink, sendError } from './reply-sink';
import { RequestReporter } from './request-reporter';
import { TokenEstimator } from './token-estimator';

/** The path of an inference request, from its bytes to its one closing event. */
@Injectable()
export class Gateway {
  constructor(
    private readonly context: ServiceContext,
    private readonly bodies: RecentBodies,
    private readonly fallbacks: Fallbacks,
    private readonly estimator: TokenEstimator,
    private readonly continuations: Continuations,
    private readonly reporter: RequestReporter,
    private readonly workflows: Workflows,
    private readonly capturer: Capturer,
    private readonly tenants: Tenants,
  ) {}

  /** Resolves when the reply has ended. It never rejects: every failure goes to the sink. */
  async handle(request: InferenceRequest, sink: ReplySink): Promise<void> {
    const exchange = new Exchange(request, sink, this.reporter.open(request));
    let ending: Ending;
    try {
      ending = await this.serve(exchange, this.bodies.read(request));
    } catch (error) {
      ending = this.fail(exchange, error);
    }
    this.reporter.close(exchange, ending);
  }

  /** Answers and reports a request that was turned away before its body was in. */
  refuse(head: RequestHead, error: unknown, sink: ReplySink): void {
    const exchange = new Exchange(head, sink, this.reporter.open(head));
    this.reporter.close(exchange, this.fail(exchange, error));
  }

  private async serve(exchange: Exchange, body: RequestBody): Promise<Ending> {
    if (exchange.request.parentId === undefined) this.tenants.checkAdapterFields(exchange.request.tenant, body);
    let run = exchange.request.parentId === undefined ? this.workflows.match(body) : undefined;
    if (run?.leadsToModel) run = await this.workflows.confirm(exchange, run);
    if (run) return this.workflows.serve(exchange, run, (call, sink) => this.handle(call, sink));
    if (!this.context.bus.connected) throw new GatewayError('bus_unavailable', 'NATS is unreachable');
    const ending = await this.fallbacks.run(exchange, body.model, (link) => this.serveModel(exchange, body, link));
    if (ending.refusal) exchange.status = sendRefusal(exchange.sink, exchange.request, ending.refusal);
    return ending;
  }

  private async serveModel(exchange: Exchange, body: RequestBody, link: Link): Promise<Ending> {
    const job = this.prepare(exchange, body, link);
    const ending = await this.continuations.dispatch(exchange, job);
    this.estimator.learn(job, exchange.usage);
    this.capturer.served(exchange, job, ending);
    return ending;
  }

  private prepare(exchange: Exchange, body: RequestBody, link: Link): Job {
    const { model } = link;
    exchange.model = model;
    const prompt = hashPrompt(body, model);
    return { body, prompt, estimatedInputTokens: this.estimator.estimate(model, prompt), ...link };
  }

  private fail(exchange: Exchange, thrown: unknown): Ending {
    const { sink, request, workerId } = exchange;
    if (sink.gone) return { outcome: 'cancelled' };
    const error = toGatewayError(thrown, this.context.log, logIds(request.id, traceparentOf(exchange.span)));
    exchange.status ??= error.status;
    sendError(sink, request.api, error, workerId === undefined ? undefined : { 'x-turnout-worker': workerId });
    return { outcome: exchange.attempts === 0 ? 'rejected' : 'failed', errorCode: error.code };
  }
}
