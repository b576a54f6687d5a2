import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { programPath } from '../../scripts/search-path.cjs';
import { sleep } from './wait';

const KEPT_OUTPUT_CHARS = 16 * 2 ** 20;
const START_TIMEOUT_MS = 90_000;

export interface ProgramOptions {
  env?: Record<string, string | undefined>;
  cwd?: string;
}

/** A child process whose output is kept for assertions and failure messages. */
export class Program {
  stdout = '';
  stderr = '';
  /** The exit status, or null after a signal. */
  readonly exited: Promise<number | null>;
  private readonly child: ChildProcess;

  constructor(command: string, args: (string | number)[], { env, cwd }: ProgramOptions = {}) {
    this.child = spawn(command, args.map(String), {
      cwd,
      env: { ...process.env, PATH: programPath(), ...env },
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    for (const name of ['stdout', 'stderr'] as const) {
      this.child[name].setEncoding('utf8').on('data', (text) => {
        if (this[name].length < KEPT_OUTPUT_CHARS) this[name] += text;
      });
    }
    this.exited = once(this.child, 'close').then(
      ([status]) => status,
      (error) => ((this.stderr += String(error)), 127),
    );
  }

  get pid(): number {
    return this.child.pid;
  }

  get output(): string {
    return this.stdout + this.stderr;
  }

  get running(): boolean {
    return this.child.exitCode === null && this.child.signalCode === null;
  }

  async waitForOutput(pattern: RegExp): Promise<RegExpExecArray> {
    const deadlineMs = Date.now() + START_TIMEOUT_MS;
    for (;;) {
      const match = pattern.exec(this.output);
      if (match) return match;
      if (!this.running || Date.now() > deadlineMs) {
        throw new Error(`${this.child.spawnargs.join(' ')} never printed ${pattern}:\n${this.output.slice(-4000)}`);
      }
      await sleep(20);
    }
  }

  signal(signal: NodeJS.Signals): void {
    this.child.kill(signal);
  }

  stop(signal: NodeJS.Signals = 'SIGKILL'): Promise<number | null> {
    this.child.kill(signal);
    return this.exited;
  }
}
