import { createHash } from 'node:crypto';

/**
 * Adapters in the order they should serve a worker, its owner first. This is rendezvous hashing:
 * everyone computes the same order, and losing an adapter moves only the workers it owned.
 */
export function rankAdapters(workerId: string, adapterNames: readonly string[]): string[] {
  return adapterNames
    .map((name) => ({ name, weight: createHash('sha256').update(`${workerId} ${name}`).digest().readUIntBE(0, 6) }))
    .sort((a, b) => b.weight - a.weight)
    .map(({ name }) => name);
}
