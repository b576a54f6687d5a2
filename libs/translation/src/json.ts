import { isInteger, parse, stringify } from 'lossless-json';

const MAY_HOLD_BIG_INTEGER = /[:,[]\s*-?\d{16}/;

/** `JSON.parse`, except that an integer past 2^53 becomes a bigint. The slower parser runs only if there may be one. */
export function parseJson(text: string): unknown {
  if (!MAY_HOLD_BIG_INTEGER.test(text)) return JSON.parse(text);
  return parse(text, null, {
    parseNumber: (digits) => (isInteger(digits) && !Number.isSafeInteger(+digits) ? BigInt(digits) : +digits),
    onDuplicateKey: ({ newValue }) => newValue,
  });
}

export function writeJson(value: unknown): string {
  try {
    return JSON.stringify(value);
  } catch {
    return stringify(value) ?? 'null';
  }
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function parseObject(text: string): Record<string, unknown> | undefined {
  try {
    const value = parseJson(text);
    return isRecord(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

/** Tool arguments for dialects that need an object. Text that is not one is kept, for the tool to refuse. */
export function argumentsObject(text: string): Record<string, unknown> {
  return text.trim() === '' ? {} : (parseObject(text) ?? { malformed_arguments: text });
}

export function dataEvent(data: object): string {
  return `data: ${writeJson(data)}\n\n`;
}

export function namedEvent(type: string, fields: object = {}): string {
  return `event: ${type}\n${dataEvent({ type, ...fields })}`;
}

/** Leaves an empty list out of a body. */
export function unlessEmpty<Item>(items: Item[]): Item[] | undefined {
  return items.length > 0 ? items : undefined;
}
