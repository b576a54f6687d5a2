import type { Sandbox } from '@turnout/test-support';
import { InvalidArgumentError } from 'commander';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { checkWhole } from './checks/recovery';
import { Installation, type InstallationOptions } from './installation';
import { lasting } from './round';

const START_PATIENCE_MS = 120_000;

export function positive(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('It must be a whole number above 0.');
  return Number(text);
}

export async function startInstallation(sandbox: Sandbox, options: InstallationOptions): Promise<Installation> {
  const installation = new Installation(sandbox, options);
  try {
    await installation.start();
    const flaws = await lasting(START_PATIENCE_MS, () => checkWhole(installation, 'start'));
    if (flaws.length > 0) throw new Error(flaws.join('\n'));
  } catch (cause) {
    throw new Error(`the installation did not start; its logs are in ${saveLogs(installation)}`, { cause });
  }
  return installation;
}

export function saveLogs({ members }: Installation): string {
  const dir = mkdtempSync(join(tmpdir(), 'turnout-chaos-'));
  for (const { name, lives } of members) {
    writeFileSync(join(dir, `${name}.log`), lives.map(({ output }) => output).join('--- started again\n'));
  }
  return dir;
}
