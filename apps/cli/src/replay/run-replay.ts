import { type SimulatedLimits, simulateWithin } from '@turnout/jobs';
import { UsageError } from '@turnout/protocol';
import { count, duration, QUALIFICATION_NOTE, replayPage, replayTables } from '@turnout/report';
import { checkSupported, type Simulation, type SimulationSettings } from '@turnout/simulator';
import { detectFormat, listTraceFiles, type ReadOptions, readTrace, type TraceFile } from '@turnout/traces';
import { join } from 'node:path';

import type { FormatFlag } from '../commands/trace-flags';
import { combine } from './combinations';
import { jsonLines, jsonText, checkFolder, printJson, writeWhole } from './output-file';
import { startProgressBar } from './progress-bar';
import { describePaths, readOptionsOf } from './read-options';
import type { Choice } from './setting-flags';
import { withSettingsFile } from './settings-file';
import { printTables } from './text-table';
import { rm } from 'node:fs/promises';

export interface ReplayFlags extends ReadOptions, FormatFlag {
  readonly config?: string;
  readonly outputDir?: string;
  readonly capturePerRequest?: boolean;
}

export async function runReplay(paths: string[], flags: ReplayFlags, given: Choice[]): Promise<void> {
  const { choices, limits } = withSettingsFile(given, flags.config);
  const { all, varied } = await combine(choices);
  if (varied.length > 0) throw new UsageError(`replay takes one value of ${varied[0]}; \`turnout sweep\` takes lists`);
  const [settings] = all;
  const files = await listTraceFiles(paths);
  checkSupported(settings, await detectFormat(files));
  await checkOutput(flags);
  const simulation = await readAndSimulate(files, flags, settings, limits);
  const size =
    settings.backend === 'llamacpp' ? `${count(settings.max_sequences)} slots` : `${count(settings.blocks)} blocks`;
  const fleet = `${count(settings.workers)} × ${settings.backend} with ${size}, policy ${settings.policy}${limits ? ', with limits' : ''}`;
  await present(simulation, flags, `${describePaths(paths)}, simulated on ${fleet}`, settings);
}

/** Finds out before a long run, not after it, that its output cannot be saved. */
export async function checkOutput({ outputDir, capturePerRequest }: ReplayFlags): Promise<void> {
  if (outputDir !== undefined) await checkFolder(outputDir);
  else if (capturePerRequest) throw new UsageError('--capture-per-request needs --output-dir');
}

async function readAndSimulate(
  files: TraceFile[],
  flags: ReplayFlags,
  settings: SimulationSettings,
  limits: SimulatedLimits | undefined,
): Promise<Simulation> {
  const bar = startProgressBar('reading');
  try {
    return await simulateWithin(limits, await readTrace(files, readOptionsOf(flags)), settings, {
      onProgress: (done, total) => bar.show(done / total, `${count(done)} of ${count(total)} requests`),
      wallClockMs: () => performance.now(),
    });
  } finally {
    bar.stop();
  }
}

/** Saves and prints the result of a run. */
export async function present(
  simulation: Simulation,
  flags: ReplayFlags,
  heading: string,
  settings: object,
): Promise<void> {
  const { report, rows } = simulation;
  if (flags.outputDir !== undefined) {
    const rowsPath = join(flags.outputDir, 'requests.jsonl');
    // Rows of an earlier run must not pass for this one's.
    await (flags.capturePerRequest ? writeWhole(rowsPath, jsonLines(rows)) : rm(rowsPath, { force: true }));
    await writeWhole(join(flags.outputDir, 'prediction.json'), [jsonText(report)]);
    await writeWhole(join(flags.outputDir, 'report.html'), [replayPage(simulation, heading, settings)]);
    console.error(`saved ${join(flags.outputDir, 'report.html')}`);
  }
  if (flags.format === 'json') return printJson(report);
  console.log(`${heading}; took ${duration(report.wall_time_ms)}`);
  printTables(replayTables(report));
  if (report.agentic_qualification && !('live' in report)) console.log(`\n${QUALIFICATION_NOTE}`);
}
