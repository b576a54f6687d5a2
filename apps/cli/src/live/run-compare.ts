import { comparableReportSchema, compareReports, type Comparison } from '@turnout/live';
import { messageOf, UsageError } from '@turnout/protocol';
import { duration, percent, rate, type Table } from '@turnout/report';
import { readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';

import type { FormatFlag } from '../commands/trace-flags';
import { printJson } from '../replay/output-file';
import { printTables } from '../replay/text-table';

export type CompareFlags = FormatFlag;

export async function runCompare(simulatedPath: string, livePath: string, { format }: CompareFlags): Promise<void> {
  const comparison = compareReports(await readReport(simulatedPath), await readReport(livePath));
  if (format === 'json') printJson(comparison);
  else printTables([comparisonTable(comparison)]);
  if (comparison.problems.length > 0) throw new Error(`not validated: ${comparison.problems.join('; ')}`);
}

async function readReport(path: string): Promise<z.infer<typeof comparableReportSchema>> {
  try {
    const file = (await stat(path)).isDirectory() ? join(path, 'prediction.json') : path;
    return comparableReportSchema.parse(JSON.parse(new TextDecoder().decode(await readFile(file))));
  } catch (error) {
    const cause =
      error instanceof z.ZodError ? `${error.issues[0].path.join('.')}: ${error.issues[0].message}` : messageOf(error);
    throw new UsageError(`${path} must be the JSON report of one replay: ${cause}`, { cause: error });
  }
}

function comparisonTable({ metrics, agentic_qualification }: Comparison): Table {
  const rows = Object.entries(metrics).map(([name, { simulated, live, error }]) => {
    const isShare = name.endsWith('_ratio');
    const show = isShare ? percent : name.endsWith('_ms') ? duration : rate;
    const errorText = `${error !== null && error > 0 ? '+' : ''}${percent(error)}`;
    return [name, show(simulated), show(live), isShare ? errorText.replace('%', ' points') : errorText];
  });
  const note = `agentic_qualification: ${agentic_qualification}`;
  return { title: 'Comparison', head: ['', 'simulated', 'live', 'error'], rows, firstNumberColumn: 1, note };
}
