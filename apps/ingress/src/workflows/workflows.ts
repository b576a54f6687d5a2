import { Injectable } from '@nestjs/common';
import { APIS, type RequestBody, ROOT } from '@turnout/dialects';
import { GatewayError, PAUSE_RPCS, type PauseLabel } from '@turnout/protocol';
import { ServiceContext } from '@turnout/service';
import { markFailed } from '@turnout/telemetry';
import { mayHoldCallId, resumedPauseId, type WorkflowDefinition } from '@turnout/workflow';
import { Limits } from '../dispatch/limits/limits';
import { Fleet } from '../fleet/fleet';
import { ModelCatalog } from '../fleet/model-catalog';
import { Tenants } from '../fleet/tenants';
import { CANCELLED, COMPLETED, type Ending, type Result } from '../request/ending';
import type { Exchange } from '../request/exchange';
import { need } from '../request/memory';
import type { ReplySink } from '../request/reply-sink';
import { HeavyTurns } from '../upstream/heavy-turns';
import { wasAskedAs } from './asked-name';
import { ChatBody } from './chat-body';
import { ChatBridge } from './chat-bridge';
import { ModelRefusal } from './model-sink';
import { PauseClient } from './pause-client';
import { RandomPool } from './random-pool';
import { ReplyWriter } from './reply-writer';
import { GatewayPorts, type HandleRequest } from './run-ports';
import { errorCodeOf, RunReporter } from './run-reporter';
import { WorkflowRequest } from './workflow-request';

/** A chat request that starts a run, or resumes one. A resume needs no definition: its pause holds the plan. */
export type WorkflowJob = {
  /** Configured, unless it was removed after the pause was made. */
  readonly workflow: string;
  /** The name that the client used. */
  readonly model: string;
  readonly body: ChatBody;
  /** Set when the client speaks another dialect. */
  readonly bridge?: ChatBridge;
  readonly bytes: number;
  /** The name is an alias of an ordinary model, so this is a resume only if `confirm` says so. */
  readonly leadsToModel?: boolean;
  /** Its pause's, once something has needed it. */
  readonly label?: PauseLabel;
} & ({ readonly pauseId: string } | { readonly pauseId?: undefined; readonly definition: WorkflowDefinition });

type Names = Pick<WorkflowJob, 'workflow' | 'model'>;

/** The one entry to workflows: a chat request goes in, and a chat reply comes out. */
@Injectable()
export class Workflows {
  private readonly random = new RandomPool();

  constructor(
    private readonly context: ServiceContext,
    private readonly fleet: Fleet,
    private readonly catalog: ModelCatalog,
    private readonly tenants: Tenants,
    private readonly limits: Limits,
    private readonly client: PauseClient,
    private readonly reporter: RunReporter,
    private readonly turns: HeavyTurns,
  ) {}

  isNamedBy({ model }: RequestBody): boolean {
    return model !== undefined && this.catalog.workflow(this.catalog.resolve(model)) !== undefined;
  }

  /** Undefined for a request to an ordinary model, which under its own name costs it no more than a look at that. */
  match(body: RequestBody): WorkflowJob | undefined {
    const { model } = body;
    if (model === undefined) return undefined;
    const workflow = this.catalog.resolve(model);
    const definition = this.catalog.workflow(workflow);
    if (definition || !this.fleet.groups.has(workflow)) return this.jobOf(body, { workflow, model }, definition);
    if (workflow === model || !mayHoldCallId(body.json.bytes)) return undefined;
    try {
      const job = this.jobOf(body, { workflow, model }, undefined);
      return job && { ...job, leadsToModel: true };
    } catch (error) {
      // What a workflow refuses, the model may take.
      if (error instanceof GatewayError) return undefined;
      throw error;
    }
  }

  /**
   * Tells a resume, whose name an alias has taken since its pause, from a client that has turned to another model
   * and from one whose pause is kept by a gateway behind this one.
   */
  async confirm({ request: { tenant } }: Exchange, matched: WorkflowJob): Promise<WorkflowJob | undefined> {
    const job = await this.withLabel(matched, tenant);
    const { label } = job;
    return label && wasAskedAs(label, job.model) ? { ...job, workflow: label.workflow } : undefined;
  }

  /** Writes the reply, unless it ends in an error. Inner calls go to `handle`. */
  async serve(exchange: Exchange, matched: WorkflowJob, handle: HandleRequest): Promise<Ending> {
    const { tenant, memory } = exchange.request;
    // A bridge holds the conversation and its chat form as well.
    need(memory, matched.body.parsedBytes * (matched.bridge ? 3 : 1));
    const sink = matched.bridge?.sinkFor(exchange) ?? exchange.sink;
    const needsLabel = this.tenants.isKeptToSomeModels(tenant) || this.context.tracing.enabled;
    const job = needsLabel ? await this.withLabel(matched, tenant) : matched;
    this.checkAllowed(tenant, job);
    // A resume may name anything, so all names that are not configured share one limit.
    const program = this.catalog.workflow(job.workflow) ? job.workflow : '(removed)';
    return this.limits.inRun(exchange, program, job.bytes, () => this.reply(exchange, job, handle, sink));
  }

  private async withLabel(job: WorkflowJob, tenant: string | null): Promise<WorkflowJob> {
    if (job.pauseId === undefined || job.label) return job;
    const { label } = await this.client.call(PAUSE_RPCS.peek, { id: job.pauseId, tenant });
    return Object.assign({}, job, { label });
  }

  /** A resume may be sent under any name, so what counts is its pause's workflow and the alias that began it. */
  private checkAllowed(tenant: string | null, { label, workflow, model }: WorkflowJob): void {
    if (label) this.tenants.checkModel(tenant, label.workflow, wasAskedAs(label, model) ? model : label.workflow);
    else this.tenants.checkModel(tenant, workflow, model);
  }

  private async reply(exchange: Exchange, job: WorkflowJob, handle: HandleRequest, sink: ReplySink): Promise<Ending> {
    if (sink.gone) return { result: CANCELLED, attempts: [], queuedMs: 0 };
    const { client, reporter, context, random } = this;
    const abort = new AbortController();
    const stopWatchingClient = sink.onGone(() => abort.abort(new Error('the client left')));
    const head = { id: `chatcmpl-${exchange.request.id}`, created: Math.floor(Date.now() / 1000), model: job.model };
    const { request } = job.body;
    const writer = new ReplyWriter(sink, request, head);
    const trace = reporter.openTrace(exchange, job.workflow, job.label);
    const ports = new GatewayPorts(
      handle,
      exchange.request,
      job.body,
      writer,
      this.turns,
      context.tracing,
      trace.span,
      random.take,
    );
    const stretch = new WorkflowRequest({ exchange, request, head, trace, ports, abort, client, reporter });
    let result: Result;
    try {
      const completion = await (job.pauseId === undefined
        ? stretch.start(job.workflow, job.definition)
        : stretch.resume(job.pauseId));
      result = sink.gone ? CANCELLED : COMPLETED;
      if (!sink.gone) writer.finish(completion);
    } catch (error) {
      markFailed(trace.span, sink.gone ? 'cancelled' : errorCodeOf(error));
      result = resultOfError(error, sink);
    } finally {
      trace.span.end();
      writer.close();
      stopWatchingClient();
    }
    const { workflow: model, ran: ranWorkflow } = stretch;
    return { result, attempts: [], queuedMs: 0, model, ranWorkflow, span: trace.requestSpan };
  }

  private jobOf(body: RequestBody, names: Names, definition: WorkflowDefinition | undefined): WorkflowJob | undefined {
    const { api, json } = body;
    if (api.name === 'messages' || api.name === 'responses')
      return this.bridgedJobOf(api.name, body, names, definition);
    if (api !== APIS.chat) {
      if (!definition) return undefined;
      const message = `${JSON.stringify(names.model)} is a workflow, which ${api.path} cannot serve; use ${APIS.chat.path}`;
      throw new GatewayError('invalid_request', message, { param: 'model' });
    }
    const parsed = json.value(ROOT) as { messages?: unknown };
    const pauseId = resumedPauseId(parsed.messages);
    const bytes = json.bytes.length;
    if (pauseId) return { bytes, pauseId, body: new ChatBody(json, parsed), ...names };
    return definition && { bytes, definition, body: new ChatBody(json, parsed), ...names };
  }

  private bridgedJobOf(
    dialect: 'messages' | 'responses',
    body: RequestBody,
    names: Names,
    definition: WorkflowDefinition | undefined,
  ): WorkflowJob | undefined {
    let bridge: ChatBridge;
    try {
      bridge = new ChatBridge(dialect, body, this.context.config.current.hosted_tools);
    } catch (error) {
      // Under an unknown name, what cannot be translated was never part of a run.
      if (definition) throw error;
      return undefined;
    }
    const job = this.jobOf(bridge.chatBody, names, definition);
    return job && { ...job, bridge };
  }
}

/** An inner call's refusal goes to the client as it is, while it still can. */
function resultOfError(error: unknown, sink: ReplySink): Result {
  if (!(error instanceof ModelRefusal) || sink.gone) return { kind: 'error', error };
  if (sink.started) return { kind: 'error', error: error.toGatewayError() };
  sink.send(error.status, error.headers, error.body);
  return { kind: 'failed', errorCode: errorCodeOf(error), status: error.status };
}
