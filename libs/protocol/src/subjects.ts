/** Internal subjects. The bus puts the installation's prefix before each. */
export const SUBJECTS = {
  heartbeat: 'nodes.heartbeat',
  upstreamLimits: 'limits.upstream',
  probeWorker: 'engines.probe',
} as const;

/** Key-value buckets. The bus puts the installation's prefix before each. */
export const BUCKETS = {
  registry: { name: 'workers', durable: true },
  nodes: { name: 'nodes', durable: false },
  snapshots: { name: 'snapshots', durable: false },
} as const;

/** Every bus message carries this as `v`. Readers ignore fields they do not know, so adding one needs no new version. */
export const MESSAGE_VERSION = 1;
