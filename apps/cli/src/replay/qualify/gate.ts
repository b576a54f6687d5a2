import { UsageError } from '@turnout/protocol';
import { type Report, type SimulationSettings, simulationSettings } from '@turnout/simulator';
import { agenticMooncakeLines, loadTrace, type TraceFormat } from '@turnout/traces';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

import { writeWhole } from '../../output/files';
import { withScratchFolder } from '../../output/scratch-folder';
import { ASPECTS, type Evidence, type LegInput, runCommandLeg, runLibraryLeg } from './legs';

const BACKENDS = ['vllm', 'sglang'];
const ROUTES = ['library', 'library again', 'command'] as const;
/** 65,536 blocks of 64: four times the longest context, so the gate tests replay and not eviction. */
const CACHE_TOKENS = 2 ** 22;

export interface Leg {
  readonly backend: string;
  readonly input: TraceFormat;
  readonly route: (typeof ROUTES)[number];
  readonly digests: Evidence;
  readonly problems: string[];
}

export interface GateResult {
  readonly graph: Report['agentic_graph'];
  readonly completedPlays: number;
  readonly settings: Partial<SimulationSettings>;
  readonly legs: Leg[];
}

/** Replays a trace by every route, and compares each leg with the first of its backend. */
export function runGate(source: LegInput, onLeg: (done: number, total: number) => void): Promise<GateResult> {
  return withScratchFolder(tmpdir(), async (folder, signal) => {
    const { inputs, blockSize } = await prepareInputs(source, folder);
    const blocks = Math.ceil(CACHE_TOKENS / blockSize);
    const settings = {
      lanes: 1,
      context_length: 2 ** 20,
      blocks,
      timing: 'fixed',
      prefill_ms: 1,
      decode_ms: 1,
    } as const;
    const plan = BACKENDS.flatMap((backend) =>
      inputs.flatMap((input) => ROUTES.map((route) => ({ backend, input, route }))),
    );
    const legs: Leg[] = [];
    let first: Report | undefined;
    for (const { backend, input, route } of plan) {
      const { report, evidence, problem } = await (route === 'command'
        ? runCommandLeg(input, { ...settings, backend }, join(folder, `leg-${legs.length}`), signal)
        : runLibraryLeg(input, simulationSettings({ ...settings, backend })));
      const reference = legs.find((leg) => leg.backend === backend)?.digests ?? evidence;
      const problems = ASPECTS.filter((aspect) => evidence[aspect] !== reference[aspect]).map(
        (aspect) => `differs in ${aspect}`,
      );
      legs.push({ backend, input: input.format, route, digests: evidence, problems: problems.concat(problem ?? []) });
      first ??= report;
      onLeg(legs.length, plan.length);
    }
    return { graph: first?.agentic_graph, completedPlays: first?.completed_trajectories ?? 0, settings, legs };
  });
}

async function prepareInputs(
  source: LegInput,
  folder: string,
): Promise<{ inputs: (LegInput & { format: TraceFormat })[]; blockSize: number }> {
  const graph = await loadTrace([source.path], source.reading);
  const { format, blockSize } = graph;
  if (format === 'mooncake') {
    throw new UsageError(
      `${source.path} is plain Mooncake, and qualify takes agentic traces; \`turnout trace convert\` makes one of it`,
    );
  }
  if (format === 'agentic_mooncake') return { inputs: [{ ...source, format }], blockSize };
  const path = join(folder, 'converted.jsonl');
  await writeWhole(path, agenticMooncakeLines(graph));
  return {
    inputs: [
      { ...source, format },
      { path, reading: {}, format: 'agentic_mooncake' },
    ],
    blockSize,
  };
}
