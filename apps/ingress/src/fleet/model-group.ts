import type { Pool, Router } from '@turnout/routing';
import type { FleetWorker } from './fleet-worker';

/** The workers that serve one model. It is made anew whenever the fleet changes. */
export class ModelGroup {
  readonly ready: readonly FleetWorker[];
  readonly pool: Pool;
  readonly hasProviders: boolean;
  /** Among the ready workers. An unknown window counts as endless. */
  readonly smallestContextTokens: number = Infinity;
  readonly largestContextTokens: number = 0;

  constructor(
    readonly model: string,
    readonly workers: readonly FleetWorker[],
    router: Router,
  ) {
    this.ready = workers.filter((worker) => worker.record.status === 'ready');
    this.hasProviders = workers.some((worker) => worker.provider);
    this.pool = router.pool(this.ready.map(({ id }) => id));
    for (const worker of this.ready) {
      this.smallestContextTokens = Math.min(this.smallestContextTokens, worker.contextTokens(model));
      this.largestContextTokens = Math.max(this.largestContextTokens, worker.contextTokens(model));
    }
  }
}
