import pMap from 'p-map';

const WRITES_AT_ONCE = 64;

/** A write takes two round trips to NATS, so a large fleet would wait long for them one after another. */
export async function inParallel<T>(items: Iterable<T>, write: (item: T) => Promise<unknown>): Promise<void> {
  await pMap([...items], write, { concurrency: WRITES_AT_ONCE });
}
