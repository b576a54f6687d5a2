import { Injectable, type OnModuleDestroy } from '@nestjs/common';
import { Admission } from '@turnout/admission';
import { ROOT } from '@turnout/dialects';
import { GatewayError, USUAL_BYTES_PER_TOKEN } from '@turnout/protocol';
import { ServiceContext } from '@turnout/service';
import type { Exchange, Job } from '../inference/exchange';
import { headerOf, type RequestHead } from '../inference/inference-request';
import { CallerKeys } from '../providers/caller-keys';
import { type BringsKey, Pass } from './pass';
import { Tenants } from './tenants';

const MAX_PROGRAM_CHARS = 256;

function programOf(request: RequestHead): string | undefined {
  const name = headerOf(request, 'x-turnout-program') || undefined;
  if (name === undefined || name.length <= MAX_PROGRAM_CHARS) return name;
  throw new GatewayError('invalid_request', `x-turnout-program may have at most ${MAX_PROGRAM_CHARS} characters`);
}

/** Over all the choices that the request asks for. */
function outputCapOf({ body: { api, json, maxOutputTokens } }: Job): number | undefined {
  if (!api.generates) return 0;
  // JSON's 1e999 is Infinity, and 0 times that would put NaN in the budgets.
  if (!maxOutputTokens) return maxOutputTokens;
  const choices = Math.max(1, Math.ceil(json.number(json.member(ROOT, 'n')) ?? 1));
  return Math.min(maxOutputTokens * choices, Number.MAX_SAFE_INTEGER);
}

/** Admission as the request path sees it. */
@Injectable()
export class Limits implements OnModuleDestroy {
  /** The requests whose workflows are running, by id. Their replies carry their inner calls' rate-limit headers. */
  private readonly runs = new Map<string, Exchange>();
  private readonly stopWatchingConfig: () => void;

  constructor(
    { config, metrics }: ServiceContext,
    private readonly admission: Admission,
    private readonly tenants: Tenants,
    private readonly callerKeys: CallerKeys,
  ) {
    this.stopWatchingConfig = config.onChange((next) => admission.configure(next));
    metrics.gauge('admission_reservations', 'Shares of budgets that requests hold', [], (gauge) =>
      gauge.set(admission.load.held),
    );
    metrics.gauge('admission_queued_requests', 'Requests waiting for a budget', [], (gauge) =>
      gauge.set(admission.load.queuedRequests),
    );
    metrics.gauge('admission_queued_bytes', 'Bodies waiting for a budget', [], (gauge) =>
      gauge.set(admission.load.queuedBytes),
    );
  }

  /** Undefined when no budget could apply, so that a gateway without limits pays for none. */
  passFor(exchange: Exchange, job: Job): Pass | undefined {
    const { request, sink } = exchange;
    const program = programOf(request);
    if (!this.admission.concerns(program)) return undefined;
    const { tenant, priority } = this.tenants.identify(request.tenant);
    const call = {
      client: sink,
      tenant,
      priority,
      program,
      model: job.model,
      hasFallback: job.hasFallback,
      bytes: job.body.json.bytes.length,
      inputTokens: request.api.name === 'count_tokens' ? 0 : job.estimatedInputTokens,
      maxOutputTokens: outputCapOf(job),
    };
    const outer = request.parentId === undefined ? undefined : this.runs.get(request.parentId);
    const bringsKey: BringsKey = (worker) => this.callerKeys.keyFor(request, job, worker) !== undefined;
    return new Pass(this.admission.open(call), call, exchange, outer ?? exchange, bringsKey);
  }

  /** Holds a place among a workflow's runs for one request's stretch of it, so that a paused run holds none. */
  async inRun<Result>(
    exchange: Exchange,
    workflow: string,
    bytes: number,
    run: () => Promise<Result>,
  ): Promise<Result> {
    const { request, sink: client } = exchange;
    const applicant = { client, bytes, ...this.tenants.identify(request.tenant) };
    const sinceMs = performance.now();
    const leave = await this.admission
      .enterRun({ workflow, program: programOf(request), inputTokens: bytes / USUAL_BYTES_PER_TOKEN, ...applicant })
      .finally(() => (exchange.queuedMs += performance.now() - sinceMs));
    this.runs.set(request.id, exchange);
    try {
      return await run();
    } finally {
      this.runs.delete(request.id);
      leave();
    }
  }

  async onModuleDestroy(): Promise<void> {
    this.stopWatchingConfig();
    await this.admission.close();
  }
}
