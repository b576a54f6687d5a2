import { Injectable } from '@nestjs/common';
import { NatsBus } from '@turnout/bus';
import { ServiceContext } from '@turnout/service';
import { setTimeout as sleep } from 'node:timers/promises';

import { WorkQueue } from './jetstream/work-queue';

/** Well within Prometheus's scrape timeout, so that a silent NATS costs a scrape this one sample only. */
const READ_TIMEOUT_MS = 2_000;

/** The gauge that replay workers are scaled on. */
@Injectable()
export class QueueDepth {
  constructor({ bus, metrics }: ServiceContext) {
    if (!(bus instanceof NatsBus)) return;
    const queue = new WorkQueue(bus);
    metrics.gauge('replay_queue_jobs', 'Replay jobs waiting or running, on all workers', [], async (gauge) => {
      const reading = queue.length().catch(() => undefined);
      const jobs = await Promise.race([reading, sleep(READ_TIMEOUT_MS, undefined, { ref: false })]);
      // An autoscaler would take a zero for an empty queue.
      if (jobs === undefined) gauge.remove();
      else gauge.set(jobs);
    });
  }
}
