import type { Command } from 'commander';

const DESCRIPTION = 'Check NATS, Redis and each engine, and say what to change; takes the flags of serve';

export function doctorCommand(program: Command): void {
  program
    .command('doctor')
    .description(DESCRIPTION)
    // The flags come from the config schema, which other commands should not have to load.
    .helpOption(false)
    .allowUnknownOption()
    .allowExcessArguments()
    .action(async (_options: unknown, { args }: Command) => {
      const [{ runDoctor }, { parseServiceFlags }] = await Promise.all([
        import('../doctor/run'),
        import('@turnout/config'),
      ]);
      await runDoctor(parseServiceFlags('doctor', DESCRIPTION, args));
    });
}
