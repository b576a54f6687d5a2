import { type Command, Option } from 'commander';

import type { RecordFlags } from '../recording/run-record';
import type { ConvertFlags, InspectFlags, SynthFlags } from '../replay/trace-tools';
import { busPrefixOption, formatOption, natsCredsOption, wholeNumber, withReadFlags } from './shared-flags';

const tools = (): Promise<typeof import('../replay/trace-tools')> => import('../replay/trace-tools');

export function traceCommand(program: Command): void {
  const trace = program.command('trace').description('record, describe, convert and generate traces');

  withReadFlags(trace.command('inspect'))
    .description("print a trace's sizes, ideal cache reuse and working set")
    .argument('<trace...>', 'Weka or Mooncake files or folders, gzipped or not')
    .option('--plays', 'also list each play')
    .addOption(formatOption())
    .action(async (paths: string[], flags: InspectFlags) => (await tools()).inspect(paths, flags));

  withReadFlags(trace.command('convert'))
    .description('lower a trace to Agentic Mooncake v2')
    .argument('<trace...>', 'Weka or Mooncake files or folders, gzipped or not')
    .requiredOption('--output <file>', 'where to write; gzipped if the name ends in .gz')
    .addOption(formatOption())
    .action(async (paths: string[], flags: ConvertFlags) => (await tools()).convert(paths, flags));

  trace
    .command('record')
    .description("write a gateway's live traffic, without its text, as Agentic Mooncake v2")
    .requiredOption('--output <file>', 'a new file; gzipped if the name ends in .gz')
    .addOption(new Option('--nats <url>', "the gateway's NATS").env('TURNOUT_NATS'))
    .addOption(natsCredsOption())
    .addOption(busPrefixOption())
    .option('--config <file>', "the gateway's file, for its NATS settings")
    .option('--duration-secs <n>', 'stop after this long (default: at Ctrl-C)', wholeNumber(1, 2_000_000))
    .option('--max-requests <n>', 'stop after this many (default: 500000)', wholeNumber(1, 5_000_000))
    .action(async (flags: RecordFlags) => (await import('../recording/run-record')).runRecord(flags));

  trace
    .command('synth')
    .description('generate a Weka trace of coding agents with subagents')
    .option('--output <file>', 'where to write; gzipped if the name ends in .gz (default: stdout)')
    .option('--seed <n>', 'the same seed gives the same bytes (default: 0)', wholeNumber(0, 2 ** 31 - 1))
    .option('--plays <n>', 'conversations (default: 24)', wholeNumber(1, 100_000))
    .option('--turns <n>', 'mean top-level requests per play (default: 30)', wholeNumber(1, 1000))
    .option('--max-context-tokens <n>', 'where conversations are compacted (default: 256000)', wholeNumber(64, 2 ** 20))
    .option('--block-size <tokens>', 'tokens per hash (default: 64)', wholeNumber(16, 2 ** 16))
    .action(async (flags: SynthFlags) => (await tools()).synth(flags));
}
