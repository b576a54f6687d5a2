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
      const config = loadConfig({ file });
      process.stdout.write(stringify(withoutSecrets(config)));
      // Not an error: a URL with a password is best kept out of the file.
      if (config.workflow_state.backend === 'redis' && !config.redis && !process.env.TURNOUT_REDIS) {
        console.error(
          `turnout: warning: ${file} sets workflow_state.backend to redis but has no "redis" key; ` +
            'workflow-state will not start without --redis or TURNOUT_REDIS',
        );
      }
    });
}
