import type { FleetWorker } from './fleet-worker';

/** The short names that workers bring, each with the models that it may mean: adapters' names, and cards' aliases. */
export function workerAliases(workers: Iterable<FleetWorker>): Map<string, string[]> {
  const aliases = new Map<string, string[]>();
  const add = (alias: string, model: string): void => {
    const models = aliases.get(alias) ?? [];
    if (!models.includes(model)) aliases.set(alias, [...models, model]);
  };
  for (const { lora, record } of workers) {
    for (const [model, { adapter }] of lora.active) add(adapter.name, model);
    for (const [alias, model] of Object.entries(record.model_aliases ?? {})) add(alias, model);
  }
  return aliases;
}
