import type { Command } from 'commander';

export function configCommand(program: Command): void {
  program
    .command('config')
    .description('Work with config files')
    .command('check <file>')
    .description('Validate a config file, and print the effective settings without secrets')
    .action(async (file: string) => {
      const [{ loadConfig, withoutSecrets }, { stringify }] = await Promise.all([
        import('@turnout/config'),
        import('yaml'),
      ]);
      process.stdout.write(stringify(withoutSecrets(loadConfig({ file }))));
    });
}
