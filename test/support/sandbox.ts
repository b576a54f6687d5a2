import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Program, type ProgramOptions } from './program';

/** Owns the processes, servers and folders of one test or benchmark, and ends them all on `close`. */
export class Sandbox {
  private cleanups: (() => unknown)[] = [];

  defer(cleanup: () => unknown): void {
    this.cleanups.push(cleanup);
  }

  dir(): string {
    const path = mkdtempSync(join(tmpdir(), 'turnout-test-'));
    this.defer(() => rmSync(path, { recursive: true, force: true, maxRetries: 3 }));
    return path;
  }

  file(name: string, content: string | Uint8Array): string {
    const path = join(this.dir(), name);
    writeFileSync(path, content);
    return path;
  }

  spawn(command: string, args: (string | number)[], options?: ProgramOptions): Program {
    const program = new Program(command, args, options);
    this.defer(() => program.stop());
    return program;
  }

  async close(): Promise<void> {
    const failures = [];
    for (const cleanup of this.cleanups.splice(0).reverse()) {
      try {
        await cleanup();
      } catch (error) {
        failures.push(error);
      }
    }
    if (failures.length > 0) throw failures[0];
  }
}

/** A sandbox that jest closes after each test, or after the enclosing suite. */
export function useSandbox(lifetime: 'test' | 'suite' = 'test'): Sandbox {
  const sandbox = new Sandbox();
  (lifetime === 'test' ? afterEach : afterAll)(() => sandbox.close());
  return sandbox;
}
