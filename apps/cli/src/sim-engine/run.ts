import { once } from 'node:events';
import { flatSettings, typedSettingOption } from '@turnout/config';
import { type SimEngineOptions, simEngineSettingsShape, startSimEngine } from '@turnout/sim-engine';
import { readTiming } from '@turnout/simulator';
import { Command } from 'commander';
import { z } from 'zod';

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
  const flags = flatSettings(z.object(simEngineSettingsShape)).map(({ name, flag, schema }) => {
    const option = typedSettingOption(flag, schema);
    command.addOption(option);
    return { name, attribute: option.attributeName(), fallback: schema.default };
  });
  const values = command.parse(args, { from: 'user' }).opts();
  return Object.fromEntries(flags.map(({ name, attribute, fallback }) => [name, values[attribute] ?? fallback]));
}
