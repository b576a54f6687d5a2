export * from './flags';
export { type ConfigKey, configKeys } from './keys';
export * from './live-config';
export * from './load';
export * from './redact';
export * from './schema';
export type { TenantConfig } from './sections/access';
export { resolveKey } from './sections/fields';
export { configuredWorkers, type WorkerConfig } from './sections/workers';
