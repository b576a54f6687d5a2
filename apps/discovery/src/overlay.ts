import type { WorkerRecord } from '@turnout/protocol';

/** Labels and health settings merge key by key; any other field is replaced. */
export function overlay<Base extends Partial<WorkerRecord>>(base: Base, fields: Partial<WorkerRecord> = {}): Base {
  return {
    ...base,
    ...fields,
    ...(fields.labels && { labels: { ...base.labels, ...fields.labels } }),
    ...(fields.health && { health: { ...base.health, ...fields.health } }),
  };
}
