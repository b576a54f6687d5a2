import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { eventually, type Program } from '../../support';

// Linux reports CPU time in ticks of 10 ms, whatever the kernel's own rate.
const TICK_US = 10_000;

/** User and system time of the processes so far, all threads included. */
export function cpuUs(pids: number[]): number {
  const ticks = pids.map((pid) => {
    const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ');
    return Number(fields[11]) + Number(fields[12]);
  });
  return ticks.reduce((sum, value) => sum + value, 0) * TICK_US;
}

export function residentBytes(pids: number[], when: 'now' | 'peak' = 'now'): number {
  const line = when === 'now' ? /VmRSS:\s+(\d+)/ : /VmHWM:\s+(\d+)/;
  const kibibytes = pids.map((pid) => Number(line.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]));
  return kibibytes.reduce((sum, value) => sum + value, 0) * 1024;
}

/** Node's flags for a service that `weigh` is to work on. */
export const WEIGHABLE = ['--expose-gc', '--require', join(__dirname, 'memory-probe.cjs')];

export function weigh(program: Program): Promise<{ liveBytes: number; handles: number }> {
  program.stdout = '';
  program.signal('SIGUSR2');
  return eventually(() => JSON.parse(program.stdout));
}
