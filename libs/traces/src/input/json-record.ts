import { printParseErrorCode, visit } from 'jsonc-parser';
import { parse as parseLossless } from 'lossless-json';
import type { z } from 'zod';

import { type FieldPath, type Place, TraceError } from '../trace-error';

/** Whole numbers of up to 15 digits always fit a double. Longer ones may not. */
const LONG_INTEGER = /^\d{16,}$/;

/** The text of one JSON object of a trace file, which knows the line of each of its fields. */
export class JsonRecord implements Place {
  constructor(
    readonly file: string,
    readonly line: number,
    private readonly text: string,
  ) {}

  /** Rounds integers beyond 2^53, unless another parser is given. */
  parse(parser: (text: string) => unknown = JSON.parse): Record<string, unknown> {
    try {
      return parser(this.text) as Record<string, unknown>;
    } catch (error) {
      throw this.syntaxError(error as Error);
    }
  }

  /** Schemas refuse rounded integers, so the much slower lossless parser runs only where 64-bit hashes need it. */
  read<T>(schema: z.ZodType<T>): T {
    const quick = schema.safeParse(this.parse());
    if (quick.success) return quick.data;
    const exact = this.parse((text) => parseLossless(text, null, exactNumber));
    const result = schema.safeParse(exact, { error: describeIssue });
    if (result.success) return result.data;
    const [issue] = result.error.issues;
    throw this.error(issue.path as FieldPath, issue.message);
  }

  error(field: FieldPath, cause: string): TraceError {
    return new TraceError({ file: this.file, line: this.line + this.linesBefore(field) }, field, cause);
  }

  /** Finds the field or, if it is absent, its nearest parent. */
  private linesBefore(field: FieldPath): number {
    let lines = 0;
    const note = (path: FieldPath, line: number): boolean => {
      const onTheWay = path.every((key, depth) => key === field[depth]);
      if (onTheWay) lines = line;
      return onTheWay;
    };
    visit(this.text, {
      onObjectBegin: (_offset, _length, line, _column, path) => note(path(), line),
      onArrayBegin: (_offset, _length, line, _column, path) => note(path(), line),
      onLiteralValue: (_value, _offset, _length, line, _column, path) => void note(path(), line),
    });
    return lines;
  }

  /** Node 20 does not always say where JSON.parse stopped. */
  private syntaxError(fallback: Error): TraceError {
    let first: { lines: number; cause: string } | undefined;
    const onError = (code: number, _offset: number, _length: number, lines: number, column: number): void => {
      const words = printParseErrorCode(code).replace(/\B[A-Z]/g, ' $&');
      first ??= { lines, cause: `${words.toLowerCase()} at column ${column + 1}` };
    };
    try {
      visit(this.text, { onError }, { disallowComments: true });
    } catch {
      // Nesting deep enough to overflow the stack; the fallback will do.
    }
    const place = { file: this.file, line: this.line + (first?.lines ?? 0) };
    return new TraceError(place, [], `not valid JSON: ${first?.cause ?? fallback.message}`);
  }
}

function exactNumber(digits: string): number | bigint {
  const value = Number(digits);
  return Number.isSafeInteger(value) || !LONG_INTEGER.test(digits) ? value : BigInt(digits);
}

function describeIssue(issue: z.core.$ZodRawIssue): string | undefined {
  return issue.input === undefined ? 'is missing' : undefined;
}
