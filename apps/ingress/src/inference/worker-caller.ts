import { Injectable } from '@nestjs/common';
import type { Outcome } from '@turnout/routing';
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
import type { Exchange, Job } from './exchange';
import { ResponseOwners } from './response-owners';
import type { UpstreamCall } from './upstream-call';
import { judge, type Retry, ROUTE_MISSING, type Verdict } from './verdict';
import type { Pick } from './worker-picker';

export interface Attempted {
  readonly call: UpstreamCall;
  readonly result: AttemptResult;
  readonly retry: Retry;
}

/** Makes one attempt at a worker that was picked, and tells the fleet what it showed. */
@Injectable()
export class WorkerCaller {
  constructor(
    private readonly fleet: Fleet,
    private readonly adapters: Adapters,
    private readonly responseOwners: ResponseOwners,
    private readonly upstreamLimits: UpstreamLimits,
    private readonly calls: CallBuilder,
    private readonly dialects: WorkerDialects,
    private readonly prefills: Prefills,
  ) {}

  /** The one place where a worker's load and breaker are settled, however the attempt ends. */
  async call(exchange: Exchange, job: Job, pick: Pick, pass: Pass | undefined): Promise<Attempted> {
    const { worker, placement } = pick;
    let health: Outcome = 'neutral';
    let served = false;
    worker.breaker.begin();
    const releaseAdapter = worker.lora.hold(job.model);
    try {
      const adapter = this.adapters.adapterOf(worker);
      const call = this.calls.build(exchange, job, worker);
      const attempt = this.begin(exchange, job, pick, call);
      const pairing = this.prefills.pairingFor(exchange, job, worker, call.api);
      const result = blameOwnKey(await attempt.run(pairing ?? this.adapters, adapter), worker, call);

      const verdict = this.missingRoute(worker, call, result) ?? pairing?.verdict ?? judge(result);
      health = verdict.health;
      served = attempt.sentStatus !== undefined || result.kind === 'cancelled';
      exchange.status = attempt.sentStatus;
      exchange.usage = (call.relay ?? attempt.facts).usage;
      if (attempt.facts.responseId && !call.relay) this.responseOwners.remember(attempt.facts.responseId, worker.id);
      if (result.kind === 'broken') this.noteBreak(result.failure.code, adapter, pairing ? undefined : worker);
      pass?.attempted({ served, complete: result.kind === 'delivered', outputTokensSeen: attempt.outputTokensSeen });
      const judged = { result, retry: verdict.retry };
      const limits = pairing?.verdict ? undefined : this.upstreamLimitsOf(call);
      return { call, ...(limits?.review(worker.id, job.model, judged) ?? judged) };
    } finally {
      releaseAdapter?.();
      placement.finish({ served, ...exchange.usage });
      this.fleet.recordOutcome(worker, health);
    }
  }

  private begin(exchange: Exchange, job: Job, { worker, placement }: Pick, call: UpstreamCall): Attempt {
    exchange.attempts++;
    exchange.workerId = worker.id;
    exchange.decision = placement.decision;
    exchange.provider = worker.provider;
    if (job.body.stream && call.api.generates) exchange.sink.keepAlive?.({ 'x-turnout-worker': worker.id });
    const onFirstEvent = (): void => {
      exchange.firstTokenAtMs = performance.now();
      placement.firstToken();
    };
    return new Attempt(call, onFirstEvent, (head) => this.upstreamLimitsOf(call)?.sawHead(worker.id, job.model, head));
  }

  private missingRoute(worker: FleetWorker, call: UpstreamCall, result: AttemptResult): Verdict | undefined {
    return result.kind === 'refused' && this.dialects.learn(worker, call, result.reply) ? ROUTE_MISSING : undefined;
  }

  /** `worker` is undefined when the call went to two engines, and either may have broken it. */
  private noteBreak(code: string, adapter: string, worker: FleetWorker | undefined): void {
    if (code === 'peer_lost') this.adapters.suspect(adapter);
    // An engine that stopped listening will come back cold, even if it does so between two probes.
    if (code === 'engine_unreachable' && worker) this.fleet.router.forgetCache(worker.id);
  }

  /** What a provider says of a caller's own key says nothing of the gateway's. */
  private upstreamLimitsOf({ head }: UpstreamCall): UpstreamLimits | undefined {
    return head.caller_key === undefined ? this.upstreamLimits : undefined;
  }
}
