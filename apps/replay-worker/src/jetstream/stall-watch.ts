import type { Logger } from '@turnout/telemetry';

import type { WorkQueue } from './work-queue';

/** One alone may have ended just before a job came, or been lost with its connection. */
const EMPTY_PULLS_UNTIL_STALLED = 3;

/**
 * After a hard kill, nats-server can leave a work queue's consumer ahead of its stream, or on a replica that has
 * fallen behind for good. Either way it never hands out the waiting jobs, and only a new consumer does.
 */
export class StallWatch {
  private position: string | undefined;
  private emptyPulls = 0;

  constructor(
    private readonly build: string,
    private readonly log: Logger,
  ) {}

  async afterEmptyPull(queue: WorkQueue): Promise<void> {
    const position = await queue.positionWithJobsLeft(this.build);
    this.emptyPulls = position === this.position ? this.emptyPulls + 1 : 1;
    this.position = position;
    if (position === undefined || this.emptyPulls < EMPTY_PULLS_UNTIL_STALLED) return;
    this.log.warn(
      { build: this.build },
      "JetStream hands out none of the waiting jobs; replacing the queue's consumer",
    );
    await queue.dropConsumer(this.build);
  }
}
