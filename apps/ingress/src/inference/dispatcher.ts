import { Injectable } from '@nestjs/common';
import { backoffMs, maxAttempts } from '@turnout/routing';
import { ServiceContext } from '@turnout/service';
import { type Logger, logIds, traceparentOf } from '@turnout/telemetry';
import { setTimeout as sleep } from 'node:timers/promises';
import { Limits } from '../admission/limits';
import type { Pass } from '../admission/pass';
import { Fleet } from '../fleet/fleet';
import type { FleetWorker } from '../fleet/fleet-worker';
import type { AttemptResult } from './attempt';
import type { Ending, Exchange, Job } from './exchange';
import { ResponseOwners } from './response-owners';
import { errorOfFailure, errorOfRefusal, type Retry } from './verdict';
import { type Attempted, WorkerCaller } from './worker-caller';
import { WorkerPicker } from './worker-picker';

/** Takes a job to a worker, and to another for as long as the client has had no output. */
@Injectable()
export class Dispatcher {
  constructor(
    private readonly context: ServiceContext,
    private readonly fleet: Fleet,
    private readonly responseOwners: ResponseOwners,
    private readonly limits: Limits,
    private readonly caller: WorkerCaller,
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
        const attempted = await this.caller.call(exchange, job, pick, pass);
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
