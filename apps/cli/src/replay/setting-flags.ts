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

const SWITCH_VALUE = '[true|false]';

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
  keepSwitchesOffOperands(command);
  return () => [...given.values()];
}

/** Commander gives a flag with an optional value whatever follows it, which in `--sticky-sessions t.json` is the trace. */
function keepSwitchesOffOperands(command: Command): void {
  const switches = new Set(command.options.filter(({ flags }) => flags.endsWith(SWITCH_VALUE)).map(({ long }) => long));
  const parseOptions = command.parseOptions.bind(command);
  const isBare = (arg: string, next = ''): boolean => switches.has(arg) && !/^(true|false)(,|$)/.test(next);
  command.parseOptions = (args) =>
    parseOptions(args.map((arg, at) => (isBare(arg, args[at + 1]) ? `${arg}=true` : arg)));
}

function placeholderOf({ type }: SettingSchema): string {
  if (type === 'boolean') return SWITCH_VALUE;
  return type === 'number' || type === 'integer' ? '<number>' : '<name>';
}

/** Text that is not of the setting's type stays text, for the schema to refuse. */
function typed(text: string, { type }: SettingSchema): unknown {
  if (type === 'boolean' && (text === 'true' || text === 'false')) return text === 'true';
  const numeric = (type === 'number' || type === 'integer') && text !== '' && !Number.isNaN(Number(text));
  return numeric ? Number(text) : text;
}
