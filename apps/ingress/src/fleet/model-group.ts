import type { Config } from '@turnout/config';
import { POLICY_NAMES, type PolicyName, type Pool, type Router } from '@turnout/routing';
import type { FleetWorker } from './fleet-worker';

export type Side = 'answering' | 'prefill';

type SidePolicies = Pick<Config, 'prefill_policy' | 'decode_policy'>;

/** The workers that serve one model. It is made anew whenever the fleet changes. */
export class ModelGroup {
  /** Its prefill workers, which only ever serve together with a decode worker of this group. */
  readonly prefill: ModelGroup | undefined;
  readonly ready: readonly FleetWorker[];
  readonly pool: Pool;
  readonly hasProviders: boolean;
  readonly hasOnlyProviders: boolean;
  /** Among the ready workers. An unknown window counts as endless. */
  readonly smallestContextTokens: number = Infinity;
  readonly largestContextTokens: number = 0;

  constructor(
    readonly model: string,
    readonly workers: readonly FleetWorker[],
    router: Router,
    policies: SidePolicies,
    previous?: ModelGroup,
    side: Side = 'answering',
  ) {
    const prefillers = side === 'answering' ? workers.filter(({ record }) => record.worker_type === 'prefill') : [];
    if (prefillers.length > 0)
      this.prefill = new ModelGroup(model, prefillers, router, policies, previous?.prefill, 'prefill');
    const canServe = { regular: true, prefill: side === 'prefill', decode: Boolean(this.prefill?.ready.length) };
    this.ready = workers.filter(
      ({ record, reachable }) => record.status === 'ready' && reachable && canServe[record.worker_type ?? 'regular'],
    );
    this.hasProviders = workers.some((worker) => worker.provider);
    const policy = policyOf(this.ready, policies);
    // A pool holds round robin's turn, the length buckets and the hash ring, which other changes should not reset.
    const isSame =
      previous?.ready.length === this.ready.length &&
      previous.ready.every((worker, index) => worker === this.ready[index]);
    this.hasOnlyProviders = workers.every((worker) => worker.provider);
    this.pool =
      isSame && previous.pool.policy === policy
        ? previous.pool
        : router.pool(
            this.ready.map(({ id }) => id),
            policy,
          );
    for (const worker of this.ready) {
      this.smallestContextTokens = Math.min(this.smallestContextTokens, worker.contextTokens(model));
      this.largestContextTokens = Math.max(this.largestContextTokens, worker.contextTokens(model));
    }
  }
}

/** The side's own policy, or else one that a worker names in its `policy` label. */
function policyOf(workers: readonly FleetWorker[], policies: SidePolicies): PolicyName | undefined {
  const has = (type: string): boolean => workers.some(({ record }) => record.worker_type === type);
  const ofSide = has('prefill') ? policies.prefill_policy : has('decode') ? policies.decode_policy : undefined;
  const label = workers.find(({ record }) => record.labels?.policy)?.record.labels?.policy;
  return ofSide ?? POLICY_NAMES.find((name) => name === label);
}
