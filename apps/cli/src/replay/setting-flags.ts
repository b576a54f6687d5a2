import { simulationSettingsSchema } from '@turnout/simulator';
import { type Command, Option } from 'commander';
import { z } from 'zod';

/** The values asked for one setting: one for a replay, any number for a sweep. */
export interface Choice {
  readonly name: string;
  readonly values: readonly unknown[];
  /** The flag, or the file and line, for messages. */
  readonly source: string;
}

type SettingSchema = z.core.JSONSchema.JSONSchema;

/** Gives a command one flag per simulation setting. After parsing, the result lists those given, in their order. */
export function addSettingFlags(command: Command): () => Choice[] {
  const { properties = {} } = z.toJSONSchema(simulationSettingsSchema, { io: 'input', unrepresentable: 'any' });
  const given = new Map<string, Choice>();
  for (const [name, schema] of Object.entries(properties) as [string, SettingSchema][]) {
    const flag = `--${name.replaceAll('_', '-')}`;
    const fallback =
      schema.default === undefined || schema.default === false ? '' : ` (default: ${JSON.stringify(schema.default)})`;
    const option = new Option(`${flag} ${placeholderOf(schema)}`, `${schema.description ?? ''}${fallback}`);
    command.addOption(option.helpGroup('Settings:')).on(`option:${option.name()}`, (text: string | null) => {
      const values = (text ?? 'true').split(',').map((item) => typed(item.trim(), schema));
      given.set(name, { name, values, source: flag });
    });
  }
  return () => [...given.values()];
}

function placeholderOf({ type }: SettingSchema): string {
  if (type === 'boolean') return '[true|false]';
  return type === 'number' || type === 'integer' ? '<number>' : '<name>';
}

/** Text that is not of the setting's type stays text, for the schema to refuse. */
function typed(text: string, { type }: SettingSchema): unknown {
  if (type === 'boolean' && (text === 'true' || text === 'false')) return text === 'true';
  const numeric = (type === 'number' || type === 'integer') && text !== '' && !Number.isNaN(Number(text));
  return numeric ? Number(text) : text;
}
