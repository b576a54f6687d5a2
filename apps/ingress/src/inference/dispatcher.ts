import { Injectable } from '@nestjs/common';
import { backoffMs, maxAttempts, type Outcome } from '@turnout/routing';
import { ServiceContext } from '@turnout/service';
import { type Logger, logIds, traceparentOf } from '@turnout/telemetry';
import { setTimeout as sleep } from 'node:timers/promises';
import { Limits } from '../admission/limits';
import type { Pass } from '../admission/pass';
import { UpstreamLimits } from '../admission/upstream-limits';
import { Prefills } from '../disaggregation/prefills';
import { Adapters } from '../fleet/adapters';
import { Fleet } from '../fleet/fleet';
import type { FleetWorker } from '../fleet/fleet-worker';
import { blameOwnKey } from '../providers/own-key';
import { CallBuilder } from '../translation/call-builder';
import { WorkerDialects } from '../translation/worker-dialects';
import { Attempt, type AttemptResult } from './attempt';
import type { Ending, Exchange, Job } from './exchange';
import { ResponseOwners } from './response-owners';
import type { UpstreamCall } from './upstream-call';
import { errorOfFailure, errorOfRefusal, judge, type Retry, ROUTE_MISSING } from './verdict';
import { type Pick, WorkerPicker } from './worker-picker';

interface Attempted {
  readonly call: UpstreamCall;
  readonly result: AttemptResult;
  readonly retry: Retry;
}

/** Takes a job to a worker, and to another for as long as the client has had no output. */
@Injectable()
export class Dispatcher {
  constructor(
    private readonly context: ServiceContext,
    private readonly fleet: Fleet,
    private readonly adapters: Adapters,
    private readonly responseOwners: ResponseOwners,
    private readonly limits: Limits,
    private readonly upstreamLimits: UpstreamLimits,
    private readonly calls: CallBuilder,
    private readonly dialects: WorkerDialects,
    private readonly prefills: Prefills,
  ) {}

  /** Throws the `GatewayError` that the client should get, when it has not had an engine's own reply. */
  async dispatch(exchange: Exchange, job: Job): Promise<Ending> {
    const config = this.context.config.current;
    const { previousResponseId } = job.body;
    if (previousResponseId) await this.responseOwners.locate(previousResponseId);
    const pinnedId = this.pinnedWorkerId(job);
    exchange.followsResponse = pinnedId !== undefined;
    const picker = new WorkerPicker(this.fleet, exchange.request, job, pinnedId);
    let pass: Pass | undefined;
    let tries = 0;
    try {
      while (!exchange.sink.gone) {
        // An upstream's refusal can bring a limit into being between two attempts.
        pass ??= this.limits.passFor(exchange, job);
        const pick = pass ? await pass.admit(picker) : picker.pick();
        const attempted = await this.attempt(exchange, job, pick, pass);
        if (attempted.retry === 'translated') continue;
        const mayRetry = exchange.status === undefined && ++tries < maxAttempts(config);
        const next = mayRetry ? planRetry(attempted.retry, pick.worker, picker, job) : 'never';
        if (next === 'never') return conclude(attempted);
        logRetry(this.context.log, exchange, attempted.result);
        if (next === 'after_backoff') await sleep(backoffMs(config, tries - 1, Math.random));
      }
      return { outcome: 'cancelled' };
    } finally {
      pass?.settle();
    }
  }

  /** The one place where a worker's load and breaker are settled, however the attempt ends. */
  private async attempt(exchange: Exchange, job: Job, { worker, placement }: Pick, pass?: Pass): Promise<Attempted> {
    let health: Outcome = 'neutral';
    let served = false;
    worker.breaker.begin();
    const releaseAdapter = worker.lora.hold(job.model);
    try {
      const adapter = this.adapters.adapterOf(worker);
      const call = this.calls.build(exchange, job, worker);
      // What a provider says of a caller's own key says nothing of the gateway's.
      const upstreamLimits = call.head.caller_key === undefined ? this.upstreamLimits : undefined;
      const onFirstEvent = (): void => {
        exchange.firstTokenAtMs = performance.now();
        placement.firstToken();
      };
      const attempt = new Attempt(call, onFirstEvent, (head) => upstreamLimits?.sawHead(worker.id, job.model, head));
      exchange.attempts++;
      exchange.workerId = worker.id;
      exchange.decision = placement.decision;
      exchange.provider = worker.provider;
      if (job.body.stream && call.api.generates) exchange.sink.keepAlive?.({ 'x-turnout-worker': worker.id });
      const pairing = this.prefills.pairingFor(exchange, job, worker, call.api);
      const result = blameOwnKey(await attempt.run(pairing ?? this.adapters, adapter), worker, call);
      const lacksRoute = result.kind === 'refused' && this.dialects.learn(worker, call, result.reply);
      const verdict = lacksRoute ? ROUTE_MISSING : (pairing?.verdict ?? judge(result));
      health = verdict.health;
      served = attempt.sentStatus !== undefined || result.kind === 'cancelled';
      exchange.status = attempt.sentStatus;
      exchange.usage = (call.relay ?? attempt.facts).usage;
      if (attempt.facts.responseId && !call.relay) this.responseOwners.remember(attempt.facts.responseId, worker.id);
      if (result.kind === 'broken' && result.failure.code === 'peer_lost') this.adapters.suspect(adapter);
      // An engine that stopped listening will come back cold, even if it does so between two probes.
      if (result.kind === 'broken' && result.failure.code === 'engine_unreachable' && !pairing)
        this.fleet.router.forgetCache(worker.id);
      pass?.attempted({ served, complete: result.kind === 'delivered', outputTokensSeen: attempt.outputTokensSeen });
      const judged = { result, retry: verdict.retry };
      if (pairing?.verdict) return { call, ...judged };
      return { call, ...(upstreamLimits?.review(worker.id, job.model, judged) ?? judged) };
    } finally {
      releaseAdapter?.();
      placement.finish({ served, ...exchange.usage });
      this.fleet.recordOutcome(worker, health);
    }
  }

  private pinnedWorkerId({ body }: Job): string | undefined {
    const workerId = body.previousResponseId && this.responseOwners.workerIdOf(body.previousResponseId);
    return workerId && this.fleet.workers.has(workerId) ? workerId : undefined;
  }
}

/** The request may yet succeed, and then nothing else would tell of this failure. */
function logRetry(log: Logger, { request, span, workerId }: Exchange, result: AttemptResult): void {
  // An engine's own words may quote the prompt.
  const reason = 'failure' in result ? result.failure.code : 'reply' in result ? `HTTP ${result.reply.status}` : null;
  log.info({ ...logIds(request.id, traceparentOf(span)), worker_id: workerId, reason }, 'retrying a request');
}

function planRetry(
  retry: Retry,
  worker: FleetWorker,
  picker: WorkerPicker,
  job: Job,
): 'now' | 'after_backoff' | 'never' {
  if (retry === 'nowhere') return 'never';
  if (retry === 'other_adapter') return 'after_backoff';
  if (retry === 'larger_worker') picker.markOverflowed(worker);
  else picker.markFailed(worker);
  if (picker.hasUntried) return 'now';
  // Another model now is better than this one after a wait.
  return retry === 'any_worker' && !job.hasFallback ? 'after_backoff' : 'never';
}

function conclude({ call, result }: Attempted): Ending {
  switch (result.kind) {
    case 'delivered':
      return result.errorStatus ? { outcome: 'failed', errorCode: 'upstream_failed' } : { outcome: 'completed' };
    case 'cancelled':
      return { outcome: 'cancelled' };
    case 'broken':
      throw errorOfFailure(result.failure);
    case 'refused': {
      const { status } = result.reply;
      if (status < 400 || status >= 500) throw errorOfRefusal(result.reply);
      return {
        outcome: 'failed',
        errorCode: 'upstream_refused',
        refusal: { ...result.reply, isForeign: call.relay !== undefined },
      };
    }
  }
}
