import { isProvoked, isServed } from './checks/recovery';
import { describeExchange } from './checks/replies';
import type { Round } from './round';

const percent = (share: number) => `${(share * 100).toFixed(1)}%`;
const secs = (ms: number) => `${(ms / 1000).toFixed(1)} s`;

/** Sums up rounds. It counts only the requests that began while faults were being inflicted. */
export class Tally {
  private readonly endings = new Map<string, number>();
  private readonly use = { slots: 0, requests: 0, tokens: 0 };
  private faults = 0;
  private requests = 0;
  private pauses = 0;
  private sweepReruns = 0;
  private longestMs = 0;
  private longest = '';
  private recoveryMs = 0;

  add({ storm, pauses, use, recoveryMs, sweepReruns }: Round, faults: number): this {
    this.faults += faults;
    this.requests += storm.length;
    this.pauses += pauses;
    this.sweepReruns += sweepReruns;
    this.recoveryMs = Math.max(this.recoveryMs, recoveryMs);
    for (const budget in use) this.use[budget] = Math.max(this.use[budget], use[budget]);
    for (const exchange of storm) {
      const failure = exchange.ending === 'error' ? exchange.detail : exchange.ending;
      const ending = isServed(exchange) ? 'served' : isProvoked(exchange) ? 'rightly refused' : failure;
      this.endings.set(ending, (this.endings.get(ending) ?? 0) + 1);
      const tookMs = (exchange.endedMs ?? Date.now()) - exchange.sentMs;
      if (tookMs > this.longestMs) [this.longestMs, this.longest] = [tookMs, describeExchange(exchange)];
    }
    return this;
  }

  /** Of the requests that were not rightly refused. */
  get servedShare(): number {
    return (this.endings.get('served') ?? 0) / (this.requests - (this.endings.get('rightly refused') ?? 0));
  }

  get headline(): string {
    const served = percent(this.servedShare);
    const counts = `${this.faults} faults, ${this.requests} requests, ${served} of those due served, ${this.pauses} pauses`;
    return `${counts}; requests ended within ${secs(this.longestMs)}, all was whole ${secs(this.recoveryMs)} after the faults`;
  }

  get details(): string {
    const endings = [...this.endings].sort((a, b) => b[1] - a[1]).map(([name, count]) => `${name} ${count}`);
    const use = Object.entries(this.use).map(([budget, share]) => `${budget} ${percent(share)}`);
    return `endings: ${endings.join(', ')}\nsweeps run again after an error: ${this.sweepReruns}\nslowest: ${this.longest}\nhighest use of budgets: ${use.join(', ')}`;
  }
}
