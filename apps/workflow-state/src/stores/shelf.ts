import { randomUUID } from 'node:crypto';
import { pauseIdSchema, pauseLabelSchema } from '@turnout/protocol';
import { z } from 'zod';

export const entrySchema = z.object({
  id: pauseIdSchema,
  label: pauseLabelSchema,
  bytes: z.number(),
  created_at_ms: z.number(),
  expires_at_ms: z.number(),
  /** The pause whose settling made this one. */
  parent_id: z.string().optional(),
  /** Present once the payload is the reply instead of the state. */
  settled: z.object({ token: z.string(), digest: z.string(), next_id: z.string().optional() }).optional(),
});
export type Entry = z.infer<typeof entrySchema>;

/** Where a `LocalStore` keeps its payloads. It is never given two calls at once. */
export interface Shelf {
  readonly identity: string;
  /** Adds or replaces an entry, whole or not at all. */
  put(entry: Entry, payload: string): Promise<void>;
  read(id: string): Promise<string>;
  remove(id: string): Promise<void>;
  close(): Promise<void>;
}

export class MemoryShelf implements Shelf {
  readonly identity = `memory ${randomUUID()}`;
  /** Bytes, since one wide character makes a string take twice what the budget counts. */
  private readonly payloads = new Map<string, Uint8Array>();

  async put({ id }: Entry, payload: string): Promise<void> {
    this.payloads.set(id, new TextEncoder().encode(payload));
  }

  async read(id: string): Promise<string> {
    return new TextDecoder().decode(this.payloads.get(id));
  }

  async remove(id: string): Promise<void> {
    this.payloads.delete(id);
  }

  async close(): Promise<void> {
    this.payloads.clear();
  }
}
