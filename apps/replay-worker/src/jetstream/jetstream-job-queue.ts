import { NatsBus, type NatsSettings } from '@turnout/bus';
import type { Job, JobQueue, JobWatcher, RunOptions } from '@turnout/jobs';
import type { Readable } from 'node:stream';

import { JobStore } from './job-store';
import { Submission } from './submission';

/** Runs jobs on the replay workers of a NATS installation. */
export class JetStreamJobQueue implements JobQueue {
  static async connect(settings: NatsSettings, notice: (message: string) => void): Promise<JetStreamJobQueue> {
    const tell = (_fields: object, message: string): void => notice(message);
    return new JetStreamJobQueue(await NatsBus.connect(settings, { info: tell, warn: tell, error: tell }));
  }

  private constructor(private readonly bus: NatsBus) {}

  async run(jobs: readonly Job[], watcher: JobWatcher, { rerun }: RunOptions = {}): Promise<void> {
    const store = await JobStore.open(this.bus);
    const pending = new Map<string, Job>();
    for (const job of jobs) {
      const stored = await store.reusableResult(job.id, rerun);
      if (stored) watcher.settled(job, stored, true);
      else pending.set(job.id, job);
    }
    await new Submission(this.bus, store, pending, watcher).follow();
  }

  async rows({ id }: Job): Promise<Readable> {
    return (await JobStore.open(this.bus)).rows(id);
  }

  close(): Promise<void> {
    return this.bus.close();
  }
}
