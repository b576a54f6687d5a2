import { Injectable } from '@nestjs/common';
import { backoffMs, maxAttempts, type Outcome } from '@turnout/routing';
import { ServiceContext } from '@turnout/service';
import { setTimeout as sleep } from 'node:timers/promises';
import { Limits } from '../admission/limits';
import type { Pass } from '../admission/pass';
import { UpstreamLimits } from '../admission/upstream-limits';
import { Adapters } from '../fleet/adapters';
import { Fleet } from '../fleet/fleet';
import type { FleetWorker } from '../fleet/fleet-worker';
import { Attempt, type AttemptResult } from './attempt';
import type { Ending, Exchange, Job } from './exchange';
import { ResponseOwners } from './response-owners';
import { passThroughCall, type UpstreamCall } from './upstream-call';
import { errorOfFailure, errorOfRefusal, judge, type Retry } from './verdict';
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
  ) {}

  /** Throws the `GatewayError` that the client should get, when it has not had an engine's own reply. */
  async dispatch(exchange: Exchange, job: Job): Promise<Ending> {
    const config = this.context.config.current;
    const picker = new WorkerPicker(this.fleet, exchange.request, job, this.pinnedWorkerId(job));
    let pass: Pass | undefined;
    try {
      while (!exchange.sink.gone) {
        // An upstream's refusal can bring a limit into being between two attempts.
        pass ??= this.limits.passFor(exchange, job);
        const pick = pass ? await pass.admit(picker) : picker.pick();
        const attempted = await this.attempt(exchange, job, pick, pass);
        const mayRetry = exchange.status === undefined && exchange.attempts < maxAttempts(config);
        const next = mayRetry ? planRetry(attempted.retry, pick.worker, picker) : 'never';
        if (next === 'never') return conclude(exchange, attempted);
        if (next === 'after_backoff') await sleep(backoffMs(config, exchange.attempts - 1, Math.random));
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
    try {
      const adapter = this.adapters.adapterOf(worker);
      const call = passThroughCall(exchange, job, worker, this.context.config.current);
      const onFirstEvent = (): void => {
        exchange.firstTokenAtMs = performance.now();
        placement.firstToken();
      };
      const attempt = new Attempt(call, onFirstEvent, (head) =>
        this.upstreamLimits.sawHead(worker.id, job.model, head),
      );
      exchange.attempts++;
      exchange.workerId = worker.id;
      const result = await attempt.run(this.adapters, adapter);
      const verdict = judge(result);
      health = verdict.health;
      served = attempt.sentStatus !== undefined || result.kind === 'cancelled';
      exchange.status = attempt.sentStatus;
      exchange.usage = attempt.facts.usage;
      if (attempt.facts.responseId) this.responseOwners.remember(attempt.facts.responseId, worker.id);
      if (result.kind === 'broken' && result.failure.code === 'peer_lost') this.adapters.suspect(adapter);
      pass?.attempted({ served, complete: result.kind === 'delivered', outputTokensSeen: attempt.outputTokensSeen });
      return { call, ...this.upstreamLimits.review(worker.id, job.model, { result, retry: verdict.retry }) };
    } finally {
      placement.finish({ served, ...exchange.usage });
      this.fleet.recordOutcome(worker, health);
    }
  }

  private pinnedWorkerId({ body }: Job): string | undefined {
    const workerId = body.previousResponseId && this.responseOwners.workerIdOf(body.previousResponseId);
    return workerId && this.fleet.workers.has(workerId) ? workerId : undefined;
  }
}

function planRetry(retry: Retry, worker: FleetWorker, picker: WorkerPicker): 'now' | 'after_backoff' | 'never' {
  if (retry === 'nowhere') return 'never';
  if (retry === 'other_adapter') return 'after_backoff';
  if (retry === 'larger_worker') picker.markOverflowed(worker);
  else picker.markFailed(worker);
  if (picker.hasUntried) return 'now';
  return retry === 'any_worker' ? 'after_backoff' : 'never';
}

function conclude(exchange: Exchange, { call, result }: Attempted): Ending {
  switch (result.kind) {
    case 'delivered':
      return result.errorStatus ? { outcome: 'failed', errorCode: 'upstream_failed' } : { outcome: 'completed' };
    case 'cancelled':
      return { outcome: 'cancelled' };
    case 'broken':
      throw errorOfFailure(result.failure);
    case 'refused': {
      const { status, headers, body } = result.reply;
      if (status < 400 || status >= 500) throw errorOfRefusal(result.reply);
      call.sink.send(status, headers, body);
      exchange.status = status;
      return { outcome: 'failed', errorCode: 'upstream_refused' };
    }
  }
}
