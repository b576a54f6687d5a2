import { messageOf, UsageError, VERSION } from '@turnout/protocol';
import { Command, CommanderError } from 'commander';

import { COMMANDS } from './commands';

const EXIT_FAILED = 1;
const EXIT_BAD_USAGE = 2;

async function main(): Promise<void> {
  const program = new Command('turnout')
    .description('An inference gateway for agent traffic')
    .version(VERSION)
    .exitOverride();
  for (const register of COMMANDS) register(program);
  await program.parseAsync();
}

main().catch((error: unknown) => {
  // Commander has already printed its own messages, help included.
  if (error instanceof CommanderError) process.exit(error.exitCode === 0 ? 0 : EXIT_BAD_USAGE);
  console.error(`turnout: ${messageOf(error)}`);
  process.exit(error instanceof UsageError ? EXIT_BAD_USAGE : EXIT_FAILED);
});
