import { join } from 'node:path';
import { Program, type ProgramOptions } from './program';

export const REPOSITORY_ROOT = join(__dirname, '../..');
export const TURNOUT_BIN = join(REPOSITORY_ROOT, 'dist/turnout.js');

/** Runs the built `turnout` command to its end. */
export async function runTurnout(args: (string | number)[], options?: ProgramOptions) {
  const program = new Program(process.execPath, [TURNOUT_BIN, ...args], options);
  const hung = setTimeout(() => program.signal('SIGKILL'), 110_000);
  const status = await program.exited;
  clearTimeout(hung);
  return { status, stdout: program.stdout, stderr: program.stderr };
}

/** Runs a program to its end, and rejects unless it succeeds. */
export async function outputOf(command: string, args: (string | number)[], options?: ProgramOptions): Promise<string> {
  const program = new Program(command, args, options);
  if ((await program.exited) !== 0) throw new Error(`${command} ${args.join(' ')}:\n${program.output}`);
  return program.stdout.trim();
}
