import { BLOCK_BYTES } from '@turnout/dialects';
import { GatewayError } from '@turnout/protocol';
import type { Proposal, RouteRequest } from '@turnout/routing';
import type { Fleet } from '../fleet/fleet';
import type { FleetWorker } from '../fleet/fleet-worker';
import type { ModelGroup, Side } from '../fleet/model-group';
import type { Job } from './exchange';
import { headerOf, type RequestHead } from './inference-request';

export interface Pick {
  readonly worker: FleetWorker;
  readonly placement: Proposal;
}

type Filter = (worker: FleetWorker) => boolean;

/** Decides which workers may take each attempt of one request. The policy then chooses among them. */
export class WorkerPicker {
  private readonly route: RouteRequest;
  private readonly failedIds: string[] = [];
  private overflowedTokens = 0;

  constructor(
    private readonly fleet: Fleet,
    request: RequestHead,
    private readonly job: Job,
    /** The one worker that can serve it, if there is such. */
    private readonly pinnedId: string | undefined,
    private readonly side: Side = 'answering',
  ) {
    const target = headerOf(request, 'x-smg-target-worker');
    this.route = {
      blocks: job.prompt.blocks,
      tokensPerBlock: (job.estimatedInputTokens * BLOCK_BYTES) / job.prompt.byteCount || 1,
      inputTokens: job.estimatedInputTokens,
      maxOutputTokens: job.body.maxOutputTokens,
      routingKey: headerOf(request, 'x-smg-routing-key'),
      clientKey: request.headers.authorization ?? headerOf(request, 'x-forwarded-for') ?? request.headers.cookie,
      targetIndex: target === undefined ? undefined : Number(target),
    };
    if (side === 'answering') return;
    // Both sides hold the same prompt. Under other hashes and keys, neither takes the other's placements for its own.
    this.route.blocks = this.route.blocks.map((hash) => ~hash);
    this.route.routingKey &&= `prefill ${this.route.routingKey}`;
  }

  /** Whether a ready worker is left that has not failed this request. */
  get hasUntried(): boolean {
    return this.group?.ready.some((worker) => this.isPossible(worker) && this.isUntried(worker)) ?? false;
  }

  markFailed(worker: FleetWorker): void {
    this.failedIds.push(worker.id);
  }

  /** The engine said that the prompt does not fit, so only a larger window will do. */
  markOverflowed(worker: FleetWorker): void {
    this.overflowedTokens = worker.contextTokens(this.job.model);
  }

  pick(): Pick {
    const pick = this.propose();
    if (!pick) throw this.noWorker();
    pick.placement.confirm();
    return pick;
  }

  /** A pick that counts as load, and enters the prefix index only once it is confirmed. */
  propose(avoided?: ReadonlySet<string>): Pick | undefined {
    const { fleet, group } = this;
    for (const filter of group ? this.preferences(group, !!avoided?.size) : []) {
      const eligible = filter && ((id: string): boolean => !avoided?.has(id) && this.passes(id, filter));
      const placement = group && fleet.router.propose(this.route, group.pool, eligible);
      const worker = placement && fleet.workers.get(placement.workerId);
      if (worker) return { worker, placement };
    }
    return undefined;
  }

  isReady(worker: FleetWorker): boolean {
    return this.group?.ready.includes(worker) ?? false;
  }

  noWorker(): GatewayError {
    const whose = this.pinnedId ? 'the worker that made the previous response is not' : `no ${this.lacking} is`;
    return new GatewayError('no_available_workers', `${whose} ready for the model ${JSON.stringify(this.job.model)}`);
  }

  private get lacking(): string {
    const group = this.fleet.groups.get(this.job.model);
    if (group?.prefill?.ready.length) return 'decode worker';
    return group?.workers.some(({ record }) => record.worker_type === 'decode') ? 'prefill worker' : 'worker';
  }

  private get group(): ModelGroup | undefined {
    const group = this.fleet.groups.get(this.job.model);
    return this.side === 'prefill' ? group?.prefill : group;
  }

  /** From best to last resort. An open breaker or a guess about size never leaves a request with nowhere to go. */
  private preferences(group: ModelGroup, avoidsSome: boolean): (Filter | undefined)[] {
    const neededTokens = Math.min(this.job.estimatedInputTokens, group.largestContextTokens);
    const unconstrained =
      !group.hasProviders &&
      !avoidsSome &&
      !this.job.eligible &&
      this.failedIds.length === 0 &&
      this.overflowedTokens === 0 &&
      this.pinnedId === undefined;
    if (unconstrained && this.fleet.allBreakersClosed && neededTokens <= group.smallestContextTokens)
      return [undefined];
    const fits: Filter = (worker) => worker.contextTokens(group.model) >= neededTokens;
    return [
      // Where both serve a model, the team's own engines come before a provider.
      (worker) => !worker.provider && this.isUntried(worker) && fits(worker) && worker.breaker.allows(),
      (worker) => this.isUntried(worker) && fits(worker) && worker.breaker.allows(),
      (worker) => this.isUntried(worker) && fits(worker),
      (worker) => this.isUntried(worker),
      (worker) => worker.breaker.allows(),
      () => true,
    ];
  }

  private passes(workerId: string, filter: Filter): boolean {
    const worker = this.fleet.workers.get(workerId);
    return worker !== undefined && this.isPossible(worker) && filter(worker);
  }

  private isPossible(worker: FleetWorker): boolean {
    if (this.job.ownEnginesOnly && worker.provider) return false;
    if (this.job.eligible?.(worker) === false) return false;
    if (this.pinnedId !== undefined && worker.id !== this.pinnedId) return false;
    return this.overflowedTokens === 0 || worker.contextTokens(this.job.model) > this.overflowedTokens;
  }

  private isUntried(worker: FleetWorker): boolean {
    return !this.failedIds.includes(worker.id);
  }
}
