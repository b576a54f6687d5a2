import type { ReadOptions } from '@turnout/traces';

export function readOptionsOf({ play, traceBlockSize, nestedTimestampBasis }: ReadOptions): ReadOptions {
  return { play, traceBlockSize, nestedTimestampBasis, onWarning: (message) => console.error(`warning: ${message}`) };
}
