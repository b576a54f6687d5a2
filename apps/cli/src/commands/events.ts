import { type Command, Option } from 'commander';
import type * as Consumers from '../events/consumers';
import type { TailFlags } from '../events/tail';
import { busPrefixOption, natsCredsOption, wholeNumber } from './shared-flags';

const consumers = (): Promise<typeof Consumers> => import('../events/consumers');

export function eventsCommand(program: Command): void {
  const events = program.command('events').description('Read the events of a gateway on NATS');
  const subcommand = (usage: string, description: string): Command =>
    events
      .command(usage)
      .description(description)
      .addOption(new Option('--nats <url>', "The gateway's NATS").env('TURNOUT_NATS'))
      .addOption(natsCredsOption())
      .addOption(busPrefixOption())
      .option('--config <file>', "The gateway's file, for its NATS settings");

  subcommand('tail', 'Print events, one line of JSON each')
    .option('--type <type...>', 'Only these, such as request, worker.added or "*.failed"')
    .option('--tenant <id>', 'Only those of this tenant')
    .option('--model <name>', 'Only those of this model')
    .option('--worker <id>', 'Only those of this worker')
    .option('--since <when>', 'Start in the past: 90s, 15m, 2h, 7d, 2026-01-31T09:00:00Z or all (default: now)')
    .option('--no-follow', 'Stop at the present; without --since, print all that is kept')
    .option('--max-events <n>', 'Stop after this many', wholeNumber(1, Number.MAX_SAFE_INTEGER))
    .action(async (flags: TailFlags) => (await import('../events/tail')).tail(flags));
  subcommand('add-consumer <name>', 'Make a durable pull consumer for a program of yours, starting at the oldest event')
    .option('--type <type>', 'Only these, such as request, worker.added or "*.failed"')
    .option('--ack-wait-secs <n>', 'When an unacknowledged event is delivered again', wholeNumber(1, 86_400), 30)
    .action(async (name: string, flags: Consumers.AddFlags) => (await consumers()).add(name, flags));
  subcommand('remove-consumer <name>', 'Delete a durable consumer and its position').action(
    async (name: string, flags: Consumers.RemoveFlags) => (await consumers()).remove(name, flags),
  );
}
