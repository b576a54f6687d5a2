import { Injectable } from '@nestjs/common';
import { type Config, configuredWorkers } from '@turnout/config';
import {
  type Heartbeat,
  MAX_SIDECAR_WORKERS,
  sidecarWorkerSchema,
  UsageError,
  type WorkerRecord,
} from '@turnout/protocol';
import { ServiceContext } from '@turnout/service';
import { hostname } from 'node:os';

/** With `--sidecar`, announces this adapter's own workers. Either way, says which workers it may call. */
@Injectable()
export class Sidecar {
  private readonly announcement: () => Heartbeat['sidecar'];

  constructor({ config, cluster }: ServiceContext) {
    this.announcement = config.derive(announcementOf);
    if (!config.current.sidecar) return;
    const announce = (): void => cluster.announce({ sidecar: this.announcement() });
    config.onChange(announce);
    announce();
  }

  /** A sidecar's address, often 127.0.0.1, would mean something else to any other adapter. */
  serves(worker: WorkerRecord): boolean {
    const own = this.announcement();
    return worker.sidecar === own?.name && (!own || own.workers.some(({ url }) => url === worker.url));
  }
}

function announcementOf(config: Config): Heartbeat['sidecar'] {
  if (!config.sidecar) return undefined;
  // The schema drops every field that it does not know, a worker's key among them.
  const workers = configuredWorkers(config).map((worker) => sidecarWorkerSchema.parse(worker));
  if (workers.length === 0 || workers.length > MAX_SIDECAR_WORKERS) {
    throw new UsageError(`--sidecar needs between 1 and ${MAX_SIDECAR_WORKERS} engines in --worker-urls or "workers"`);
  }
  return { name: config.sidecar_name ?? hostname(), workers };
}
