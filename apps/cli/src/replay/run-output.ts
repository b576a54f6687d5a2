import { UsageError } from '@turnout/protocol';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';

import { checkFolder, writeWhole } from '../output/files';
import { jsonText } from '../output/json';

export interface OutputFlags {
  readonly outputDir?: string;
  readonly capturePerRequest?: boolean;
}

/** Finds out before a long run, not after it, that its output cannot be saved. */
export async function checkOutput({ outputDir, capturePerRequest }: OutputFlags): Promise<void> {
  if (outputDir !== undefined) await checkFolder(outputDir);
  else if (capturePerRequest) throw new UsageError('--capture-per-request needs --output-dir');
}

/** Reads `lines` only if rows were asked for. */
export async function saveRows(
  { outputDir, capturePerRequest }: OutputFlags,
  lines: Iterable<string> | AsyncIterable<string>,
): Promise<void> {
  if (outputDir === undefined) return;
  const path = join(outputDir, 'requests.jsonl');
  // Rows of an earlier run must not pass for this one's.
  await (capturePerRequest ? writeWhole(path, lines) : rm(path, { force: true }));
}

export async function saveReport(outputDir: string, report: object, page: string): Promise<void> {
  await writeWhole(join(outputDir, 'prediction.json'), [jsonText(report)]);
  await writeWhole(join(outputDir, 'report.html'), [page]);
  console.error(`saved ${join(outputDir, 'report.html')}`);
}
