import { Injectable } from '@nestjs/common';
import type { KeyValueStore } from '@turnout/bus';
import { BUCKETS, type WorkerKey } from '@turnout/protocol';
import { ServiceContext } from '@turnout/service';

/** Keys given to the worker API. They have a bucket of their own, so that reading the registry reveals none. */
@Injectable()
export class WorkerKeys {
  private readonly store: KeyValueStore;

  constructor({ bus }: ServiceContext) {
    this.store = bus.keyValue(BUCKETS.workerKeys);
  }

  /** Undefined deletes the key. */
  async set(workerId: string, key: string | undefined): Promise<void> {
    if (key !== undefined)
      await this.store.put(workerId, Buffer.from(JSON.stringify({ v: 1, key } satisfies WorkerKey)));
    else if (await this.store.get(workerId)) await this.store.delete(workerId);
  }
}
