import { Injectable } from '@nestjs/common';
import type { StreamListener } from '@turnout/bus';
import { type Api, JsonDocument } from '@turnout/dialects';
import type { EngineCallHead } from '@turnout/protocol';
import { ServiceContext } from '@turnout/service';
import type { Metrics } from '@turnout/telemetry';
import { Adapters, type CallOpener, type StreamControl } from '../fleet/adapters';
import { Fleet } from '../fleet/fleet';
import type { FleetWorker } from '../fleet/fleet-worker';
import type { Exchange, Job } from '../inference/exchange';
import { judge, type Retry, type Verdict } from '../inference/verdict';
import { type Pick, WorkerPicker } from '../inference/worker-picker';
import { needsHandoff, planHandoff } from './handoff';
import { type Legs, PairedCall } from './paired-call';
import { PrefillLeg, type PrefillResult } from './prefill-leg';

/** Stands in for the adapters during one attempt on a decode worker. */
export interface Pairing extends CallOpener {
  /** Set when the prefill worker failed: what that means for the decode worker, and for the request. */
  verdict?: Verdict;
}

interface PairedAttempt {
  readonly exchange: Exchange;
  readonly api: Api;
  readonly picker: WorkerPicker;
  readonly pairing: Pairing;
}

const runtimeOf = ({ record, snapshot }: FleetWorker): string | undefined =>
  record.runtime_type ?? snapshot?.runtime ?? undefined;

/** Gives each call to a decode worker its prefill worker, and settles that worker's load and breaker. */
@Injectable()
export class Prefills {
  /** A job's picker remembers which prefill workers have failed it. */
  private readonly pickers = new WeakMap<Job, WorkerPicker>();
  private readonly legCount: ReturnType<Metrics['counter']>;

  constructor(
    { metrics }: ServiceContext,
    private readonly fleet: Fleet,
    private readonly adapters: Adapters,
  ) {
    this.legCount = metrics.counter('prefill_calls_total', 'Calls to prefill workers, by how they ended', ['outcome']);
  }

  /** Undefined unless the call needs a prefill worker. */
  pairingFor(exchange: Exchange, job: Job, worker: FleetWorker, api: Api): Pairing | undefined {
    if (worker.record.worker_type !== 'decode' || !api.generates) return undefined;
    const picker = this.pickers.get(job) ?? new WorkerPicker(this.fleet, exchange.request, job, undefined, 'prefill');
    this.pickers.set(job, picker);
    const pairing: Pairing = { call: (...call) => this.open({ exchange, api, picker, pairing }, ...call) };
    return pairing;
  }

  private open(
    attempt: PairedAttempt,
    decodeAdapter: string,
    head: EngineCallHead,
    body: readonly Buffer[],
    listener: StreamListener,
  ): StreamControl {
    const { adapters } = this;
    const request = new JsonDocument(body.length === 1 ? body[0] : Buffer.concat(body));
    const pick = attempt.picker.propose();
    if (!pick) throw attempt.picker.noWorker();
    const { worker, placement } = pick;
    let leg: PrefillLeg | undefined;
    try {
      if (!needsHandoff(request, runtimeOf(worker))) return adapters.call(decodeAdapter, head, body, listener);
      const handoff = planHandoff(request, attempt.api, runtimeOf(worker), worker.record);
      const adapter = adapters.adapterOf(worker);
      const legs: Legs = {
        prefill: (body, onResult) => {
          const call = { head: { ...head, worker_id: worker.id }, body };
          leg = new PrefillLeg(adapters, adapter, call, attempt.api, onResult);
          placement.confirm();
          worker.breaker.begin();
          return leg;
        },
        decode: (body, decodeListener) => adapters.call(decodeAdapter, head, body, decodeListener),
        prefillEnded: (result) => this.settle(attempt, pick, adapter, result),
      };
      return new PairedCall(handoff, legs, listener);
    } catch (error) {
      leg?.cancel();
      throw error;
    } finally {
      if (!leg) placement.finish({ served: false });
    }
  }

  private settle(attempt: PairedAttempt, { worker, placement }: Pick, adapter: string, result: PrefillResult): void {
    const { health, retry } = judge(result);
    const failed = result.kind === 'refused' || result.kind === 'broken';
    if (result.kind === 'delivered') placement.firstToken();
    placement.finish({ served: !failed, ...(result.kind === 'delivered' && result.usage) });
    this.fleet.recordOutcome(worker, health);
    this.legCount.inc({ outcome: result.kind });
    if (!failed) return;
    if (result.kind === 'broken' && result.failure.code === 'peer_lost') this.adapters.suspect(adapter);
    attempt.exchange.workerId = worker.id;
    // Of the retries, only `other_adapter` leaves the decode worker as eligible as it was.
    const again = mayRetry(retry, worker, attempt.picker);
    attempt.pairing.verdict = { health: 'neutral', retry: again ? 'other_adapter' : 'nowhere' };
  }
}

function mayRetry(retry: Retry, worker: FleetWorker, picker: WorkerPicker): boolean {
  if (retry === 'nowhere' || retry === 'other_adapter') return retry === 'other_adapter';
  if (retry === 'larger_worker') picker.markOverflowed(worker);
  else picker.markFailed(worker);
  return picker.hasUntried || retry === 'any_worker';
}
