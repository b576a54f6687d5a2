import { GatewayError } from '@turnout/protocol';

const MAX_WAITING = 16;

/** Runs the tasks of each key one after another, so that a slow read cannot overwrite the result of a later change. */
export class Turns {
  private readonly queues = new Map<string, { last: Promise<unknown>; length: number }>();

  async take<T>(key: string, task: () => Promise<T>): Promise<T> {
    const queue = this.queues.get(key) ?? { last: Promise.resolve(), length: 0 };
    if (queue.length >= MAX_WAITING) {
      throw new GatewayError('queue_full', `${MAX_WAITING} changes to this worker's adapters are waiting already`);
    }
    const turn = queue.last.then(task);
    queue.last = turn.catch(() => undefined);
    queue.length++;
    this.queues.set(key, queue);
    try {
      return await turn;
    } finally {
      if (--queue.length === 0) this.queues.delete(key);
    }
  }
}
