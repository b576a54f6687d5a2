import type { Command } from 'commander';

export function simEngineCommand(program: Command): void {
  const description = 'Serve a simulated engine with a prefix cache, as vLLM would';
  program
    .command('sim-engine')
    .description(description)
    // The flags come from the settings schema, which other commands should not have to load.
    .helpOption(false)
    .allowUnknownOption()
    .allowExcessArguments()
    .action(async (_options: unknown, { args }: Command) => {
      const { runSimEngine } = await import('../sim-engine/run');
      await runSimEngine(description, args);
    });
}
