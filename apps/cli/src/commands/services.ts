import type { ServiceName } from '@turnout/protocol';
import type { Command } from 'commander';

const SERVICE_COMMANDS: readonly { name: ServiceName | 'serve'; description: string }[] = [
  { name: 'serve', description: 'Run every service in one process, on NATS if --nats is given' },
  { name: 'ingress', description: 'Run the HTTP door alone' },
  { name: 'discovery', description: 'Run the worker registry alone' },
  { name: 'engine-adapter', description: 'Run the service that talks to engines alone' },
  { name: 'workflow-state', description: 'Run the keeper of paused workflows alone' },
  { name: 'replay-worker', description: 'Run the service that takes replay jobs from the queue alone' },
];

export function serviceCommands(program: Command): void {
  for (const { name, description } of SERVICE_COMMANDS) {
    program
      .command(name)
      .description(description)
      // The flags come from the config schema, which other commands should not have to load.
      .helpOption(false)
      .allowUnknownOption()
      .allowExcessArguments()
      .action(async (_options: unknown, { args }: Command) => {
        const { runServices } = await import('../services/run');
        await runServices(name, description, args);
      });
  }
}
