import type { TraceGraph } from '@turnout/traces';
import { checkSupported } from './capabilities';
import { Replay } from './replay/replay';
import { Workload } from './replay/workload';
import { buildReport, type Report } from './report/report';
import type { RequestRow } from './report/rows';
import type { SimulationSettings } from './settings';

export interface SimulateOptions {
  /** Called about a hundred times. */
  onProgress?: (doneRequests: number, totalRequests: number) => void;
  /** Only for `wall_time_ms`, which is 0 without it. */
  wallClockMs?: () => number;
  /** How many decode passes an engine may take as one event. It changes the cost of a replay, not its timings. */
  maxStretchSteps?: number;
}

export interface Simulation {
  report: Report;
  /** The dispatched requests, in the trace's order, copy after copy. */
  rows: RequestRow[];
}

/** Replays a trace in virtual time. The same graph and settings give the same result on any machine. */
export function simulate(graph: TraceGraph, settings: SimulationSettings, options: SimulateOptions = {}): Simulation {
  checkSupported(settings, graph.format);
  const { wallClockMs = () => 0, onProgress, maxStretchSteps } = options;
  const startedAtMs = wallClockMs();
  const resolved = { ...settings, block_size: settings.block_size ?? graph.blockSize };
  const replay = new Replay(new Workload(graph, settings.copies), resolved, maxStretchSteps);
  replay.run(onProgress);
  const rows = replay.rows.filter((row) => row !== undefined);
  return { report: buildReport(replay, rows, () => wallClockMs() - startedAtMs), rows };
}
