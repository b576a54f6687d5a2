import { once } from 'node:events';
import { type SimEngineOptions, simEngineSettingsShape, startSimEngine } from '@turnout/sim-engine';
import { readTiming } from '@turnout/simulator';
import { Command, Option } from 'commander';

/** Runs one simulated engine until SIGTERM or SIGINT. */
export async function runSimEngine(description: string, args: string[]): Promise<void> {
  const { timing, ...options } = parseFlags(description, args);
  const engine = await startSimEngine({ ...(options as SimEngineOptions), timing: await readTiming(String(timing)) });
  const stopped = Promise.race([once(process, 'SIGTERM'), once(process, 'SIGINT')]);
  console.error(`Simulating the model "${engine.model}" at ${engine.url}`);
  await stopped;
  await engine.close();
}

function parseFlags(description: string, args: string[]): Record<string, unknown> {
  const command = new Command('turnout sim-engine').description(description).exitOverride();
  const flags = Object.entries(simEngineSettingsShape).map(([key, schema]) => {
    const fallback = schema.parse(undefined);
    const numeric = typeof fallback === 'number';
    const option = new Option(`--${key.replaceAll('_', '-')} <${numeric ? 'number' : 'value'}>`, schema.description);
    command.addOption((numeric ? option.argParser(Number) : option).default(fallback));
    return [key, option.attributeName()];
  });
  const values = command.parse(args, { from: 'user' }).opts();
  return Object.fromEntries(flags.map(([key, attribute]) => [key, values[attribute]]));
}
