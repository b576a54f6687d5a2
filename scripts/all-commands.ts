import { Command } from 'commander';
import { COMMANDS } from '../apps/cli/src/commands';

function newProgram(): Command {
  const program = new Command('turnout').exitOverride();
  for (const register of COMMANDS) register(program);
  return program;
}

const pathsUnder = ({ commands }: Command): string[][] =>
  commands.length === 0 ? [[]] : commands.flatMap((child) => pathsUnder(child).map((path) => [child.name(), ...path]));

/**
 * Every command with all its flags, by a name such as `trace synth`.
 * Many declare their flags only once they are run, so each is asked for its help, and caught as it would print.
 */
export async function allCommands(): Promise<Map<string, Command>> {
  const commands = new Map<string, Command>();
  const { outputHelp } = Command.prototype;
  for (const path of pathsUnder(newProgram())) {
    Command.prototype.outputHelp = function (this: Command) {
      commands.set(path.join(' '), this);
    };
    await newProgram()
      .parseAsync([...path, '--help'], { from: 'user' })
      .catch((error) => error.code === 'commander.helpDisplayed' || Promise.reject(error))
      .finally(() => (Command.prototype.outputHelp = outputHelp));
  }
  return commands;
}
