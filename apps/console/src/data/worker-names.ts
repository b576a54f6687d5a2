import type { WorkerView } from '@turnout/protocol';

export type NameOf = (workerId: string) => string;

export function workerName({ url, sidecar }: WorkerView): string {
  const address = url.replace(/^https?:\/\//, '');
  return sidecar === undefined ? address : `${sidecar} (${address})`;
}

/** A worker that has gone is known by the start of its id. */
export function workerNames(workers: readonly WorkerView[]): NameOf {
  const names = new Map(workers.map((worker) => [worker.id, workerName(worker)]));
  return (workerId) => names.get(workerId) ?? workerId.slice(0, 8);
}
