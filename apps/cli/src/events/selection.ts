import { EVENT_FAMILIES, UsageError } from '@turnout/protocol';
import { z } from 'zod';

const FAMILIES = Object.values(EVENT_FAMILIES);
const KNOWN_TYPES = FAMILIES.flatMap(({ entity, verbs }) => verbs.map((verb) => `turnout.${entity}.${verb}`));
const UNIT_MS: Readonly<Record<string, number>> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

const eventSchema = z.object({ type: z.string(), data: z.record(z.string(), z.unknown()) });
const instantSchema = z.union([z.iso.datetime({ offset: true }), z.iso.date()]);

export interface SelectionFlags {
  readonly type?: readonly string[];
  readonly tenant?: string;
  readonly model?: string;
  readonly worker?: string;
}

/** Which events the user asked for. */
export class Selection {
  /** The part that NATS can do, relative to the prefix. Version 2.9 takes one subject for each consumer. */
  readonly subject: string;
  private readonly patterns: TypePattern[];
  private readonly fields: [name: string, wanted: string | undefined][];

  constructor({ type = ['*'], tenant, model, worker }: SelectionFlags) {
    this.patterns = type.flatMap((list) => list.split(',')).map(parseType);
    const [{ entity, verb }, ...others] = this.patterns;
    this.subject = others.length > 0 || (entity === '*' && verb === '*') ? 'events.>' : `events.${entity}.${verb}`;
    this.fields = Object.entries({ tenant, model, worker_id: worker });
  }

  includes(message: unknown): boolean {
    const event = eventSchema.safeParse(message).data;
    if (!event || !this.patterns.some((pattern) => matches(pattern, event.type))) return false;
    return this.fields.every(([name, wanted]) => wanted === undefined || event.data[name] === wanted);
  }
}

interface TypePattern {
  readonly entity: string;
  readonly verb: string;
}

function parseType(text: string): TypePattern {
  const [entity, verb = '*', ...rest] = text.replace(/^turnout\./, '').split('.');
  if (rest.length === 0 && KNOWN_TYPES.some((type) => matches({ entity, verb }, type))) return { entity, verb };
  const known = FAMILIES.map((family) => `${family.entity}.{${family.verbs.join(',')}}`).join(' ');
  throw new UsageError(`--type "${text}" matches no event; there are ${known}`);
}

function matches(pattern: TypePattern, type: string): boolean {
  const [, entity, verb] = type.split('.');
  return [entity, '*'].includes(pattern.entity) && [verb, '*'].includes(pattern.verb);
}

export function parseSince(text: string, nowMs: number): Date {
  if (text === 'all') return new Date(0);
  const [, count, unit] = /^(\d+(?:\.\d+)?)([smhd])$/.exec(text) ?? [];
  if (unit) return new Date(Math.max(0, nowMs - Number(count) * UNIT_MS[unit]));
  if (!instantSchema.safeParse(text).success) {
    throw new UsageError('--since takes an age such as 15m, a time with its zone such as 2026-01-31T09:00:00Z, or all');
  }
  if (Date.parse(text) > nowMs) throw new UsageError(`--since ${text} is in the future`);
  return new Date(Math.max(0, Date.parse(text)));
}
