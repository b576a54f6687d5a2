import { setTimeout as sleep } from 'node:timers/promises';

export { sleep };

/** Repeats `check` until it stops throwing, and returns its result. The last error is thrown at the deadline. */
export async function eventually<T>(check: () => T | Promise<T>, timeoutMs = 40_000): Promise<T> {
  const deadlineMs = Date.now() + timeoutMs;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadlineMs) throw error;
      await sleep(50);
    }
  }
}
