import { sharedPrefixBytes } from '@turnout/text';

/** The failure of a stream whose acceptor no longer has the body that it builds on. */
export const BASE_UNKNOWN = 'base_unknown';
export const KEPT_MS = 300_000;

/** The member `suffix` of a stream's head. It gives the body's beginning, asks the acceptor to keep it, or both. */
export interface Reference {
  /** The name to keep it under: random, and made by the opener. */
  readonly id?: string;
  /** Only a body of the same owner can build on it. */
  readonly owner: string | null;
  /** The stream's data follows this many bytes of a kept body. */
  readonly base?: { readonly id: string; readonly byte_count: number };
  /** A body that the opener will not name again. */
  readonly replaces?: string;
}

export const lengthOf = (pieces: readonly Buffer[]): number => pieces.reduce((sum, { length }) => sum + length, 0);

export function piecesFrom(pieces: readonly Buffer[], start: number): Buffer[] {
  const parts: Buffer[] = [];
  let at = 0;
  for (const piece of pieces) {
    if (at + piece.length > start) parts.push(piece.subarray(Math.max(0, start - at)));
    at += piece.length;
  }
  return parts;
}

export function sharedBytes(one: readonly Buffer[], other: readonly Buffer[]): number {
  let [shared, i, j, atOne, atOther] = [0, 0, 0, 0, 0];
  while (i < one.length && j < other.length) {
    const span = Math.min(one[i].length - atOne, other[j].length - atOther);
    const common = sharedPrefixBytes(one[i].subarray(atOne), other[j].subarray(atOther));
    shared += common;
    if (common < span) break;
    [atOne, atOther] = [atOne + span, atOther + span];
    if (atOne === one[i].length) [i, atOne] = [i + 1, 0];
    if (atOther === other[j].length) [j, atOther] = [j + 1, 0];
  }
  return shared;
}

/** Whether to keep a body in place of its forerunner. One that is not kept need not be copied, and is freed young. */
export const isWorthReplacing = (earlierBytes: number, byteCount: number, sharedByteCount: number): boolean =>
  sharedByteCount * 2 < earlierBytes || (byteCount - earlierBytes) * 8 > byteCount;
