import { readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { UsageError } from '@turnout/protocol';

function isOtherLiveProcess(pid: number): boolean {
  // A restarted container gives its new process the id of the old one.
  if (!(pid > 0) || pid === process.pid) return false;
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

/** Keeps other processes of this machine out of `dir`, and returns the function that lets them in again. */
export async function lockFolder(dir: string): Promise<() => Promise<void>> {
  const path = join(dir, 'lock');
  const unlock = (): Promise<void> => rm(path, { force: true });
  const lock = (): Promise<void> => writeFile(path, String(process.pid), { flag: 'wx', mode: 0o600 });
  try {
    await lock();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
    const pid = Number(await readFile(path, 'utf8'));
    if (isOtherLiveProcess(pid)) {
      throw new UsageError(
        `process ${pid} keeps its paused workflows in ${dir}, and a file store cannot be shared. ` +
          `Use --redis or another --data-dir, or remove ${path} if that process is not Turnout.`,
      );
    }
    await unlock();
    await lock();
  }
  return unlock;
}
