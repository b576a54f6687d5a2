import { Engine } from '../engine/engine';
import { Sequence, type EngineListener } from '../engine/sequence';
import { Sketch } from '../report/distribution';
import { rowOf, type RequestRow } from '../report/rows';
import type { SimulationSettings } from '../settings';
import { Agenda } from './agenda';
import { Driver } from './driver';
import { Gateway } from './gateway';
import type { Workload } from './workload';

const PROGRESS_STEPS = 100;

/** The event loop. At any one instant passes complete first, then requests arrive, then new passes begin. */
export class Replay implements EngineListener {
  readonly driver: Driver;
  readonly tokenGaps = new Sketch();
  /** By request number; a skipped request has none. */
  readonly rows: (RequestRow | undefined)[];

  private readonly engines: Engine[];
  private readonly gateway: Gateway;
  private readonly stretchEnds = new Agenda();
  /** An entry of `stretchEnds` that differs from this was overtaken by an interruption. */
  private readonly stretchEndMs: Float64Array;
  private readonly idleWorkers: number[] = [];
  private readonly workerOf: Int32Array;
  private readonly dispatchedAtMs: Float64Array;
  private nowMs = 0;

  constructor(
    readonly workload: Workload,
    readonly settings: SimulationSettings & { block_size: number },
    maxStretchSteps?: number,
  ) {
    this.engines = Array.from({ length: settings.workers }, () => new Engine(settings, this, maxStretchSteps));
    this.gateway = new Gateway(workload, this.engines, settings);
    this.driver = new Driver(workload, settings);
    this.stretchEndMs = new Float64Array(settings.workers).fill(NaN);
    this.workerOf = new Int32Array(workload.requestCount);
    this.dispatchedAtMs = new Float64Array(workload.requestCount);
    this.rows = new Array<RequestRow | undefined>(workload.requestCount).fill(undefined);
  }

  run(onProgress?: (doneRequests: number, totalRequests: number) => void): void {
    const { driver, stretchEnds } = this;
    const total = this.workload.requestCount;
    let reported = 0;
    while ((this.nowMs = Math.min(stretchEnds.nextMs, driver.nextMs)) < Infinity) {
      this.gateway.advance(this.nowMs);
      for (;;) {
        if (stretchEnds.nextMs === this.nowMs) this.completeStretch(stretchEnds.take());
        else if (driver.nextMs === this.nowMs) this.dispatch();
        else break;
      }
      this.beginStretches();
      if (driver.closedRequests - reported < total / PROGRESS_STEPS) continue;
      reported = driver.closedRequests;
      onProgress?.(reported, total);
    }
    if (reported < total) onProgress?.(driver.closedRequests, total);
  }

  firstToken(sequence: Sequence): void {
    this.gateway.firstToken(sequence);
  }

  finished(sequence: Sequence): void {
    this.end(sequence, true);
  }

  tokenGap(ms: number, count: number): void {
    this.tokenGaps.add(ms, count);
  }

  private completeStretch(worker: number): void {
    if (this.stretchEndMs[worker] !== this.nowMs) return;
    this.stretchEndMs[worker] = NaN;
    this.engines[worker].complete();
    this.idleWorkers.push(worker);
  }

  private dispatch(): void {
    const { workload, nowMs } = this;
    const id = this.driver.dispatch(nowMs);
    if (id === undefined) return;
    const { inputTokens, outputTokens } = workload.request(id);
    const sequence = new Sequence(id, workload.blocksOf(id), workload.graph.blockSize, inputTokens, outputTokens);
    const worker = this.gateway.route(sequence);
    const engine = this.engines[worker];
    this.workerOf[id] = worker;
    this.dispatchedAtMs[id] = nowMs;
    if (!engine.submit(sequence)) this.end(sequence, false);
    else if (engine.busy) this.expect(worker, engine.interrupt(nowMs));
    else this.idleWorkers.push(worker);
  }

  private beginStretches(): void {
    for (let worker = this.idleWorkers.pop(); worker !== undefined; worker = this.idleWorkers.pop()) {
      if (!this.engines[worker].busy) this.expect(worker, this.engines[worker].begin(this.nowMs));
    }
  }

  private expect(worker: number, endMs: number | undefined): void {
    if (endMs === undefined || endMs === this.stretchEndMs[worker]) return;
    this.stretchEndMs[worker] = endMs;
    this.stretchEnds.add(endMs, worker);
  }

  private end(sequence: Sequence, completed: boolean): void {
    const { id } = sequence;
    this.gateway.finish(sequence, completed);
    this.rows[id] = rowOf(this.workload, sequence, this.workerOf[id], this.dispatchedAtMs[id], this.nowMs);
    this.driver.end(id, completed, this.nowMs);
  }
}
