import { setTimeout as sleep } from 'node:timers/promises';
import type { Pod, PodApi, PodQuery } from './pod-api';

export interface WatchTiming {
  readonly resyncMs: number;
  readonly listTimeoutMs: number;
  /** The pause between two lists. It doubles with each failure in a row. */
  readonly leastPauseMs: number;
  readonly longestPauseMs: number;
}

export interface PodListener<Item> {
  /** What to keep of a pod. */
  read(pod: Pod): Item;
  changed(): void;
  failed(error: unknown): void;
}

/**
 * A copy of the pods that match one selector. However a watch ends, and at the latest after `resyncMs`, the pods are
 * listed afresh: so lost events, an expired history and a connection that died in silence all mend the same way.
 */
export class PodWatch<Item> {
  /** By pod uid. Undefined while the last list failed: what the cluster holds is then unknown, not nothing. */
  items: Map<string, Item> | undefined;
  private readonly stopped = new AbortController();
  /** Ends the list or watch under way. */
  private step = new AbortController();

  constructor(
    private readonly api: PodApi,
    private readonly query: PodQuery,
    private readonly timing: WatchTiming,
    private readonly listener: PodListener<Item>,
  ) {
    void this.run();
  }

  stop(): void {
    this.stopped.abort();
    this.step.abort();
  }

  private async run(): Promise<void> {
    const { listTimeoutMs, resyncMs, leastPauseMs, longestPauseMs } = this.timing;
    const { signal } = this.stopped;
    let failures = 0;
    while (!signal.aborted) {
      try {
        const version = await this.within(listTimeoutMs, (limit) => this.list(limit));
        const apply = (pod: Pod, deleted: boolean): void => this.apply(pod, deleted);
        await this.within(resyncMs, (limit) => this.api.watch(this.query, version, apply, limit));
        failures = 0;
      } catch (error) {
        if (signal.aborted) return;
        this.listener.failed(error);
        failures++;
      }
      await sleep(Math.min(longestPauseMs, leastPauseMs * 2 ** failures), undefined, { signal }).catch(() => undefined);
    }
  }

  private async within<T>(limitMs: number, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    this.stopped.signal.throwIfAborted();
    const step = (this.step = new AbortController());
    const timer = setTimeout(() => step.abort(), limitMs);
    try {
      return await work(step.signal);
    } finally {
      clearTimeout(timer);
      step.abort();
    }
  }

  private async list(signal: AbortSignal): Promise<string | undefined> {
    const items = new Map<string, Item>();
    try {
      for (let next: string | undefined; ;) {
        const page = await this.api.list(this.query, next, signal);
        for (const pod of page.pods) items.set(pod.metadata?.uid ?? '', this.listener.read(pod));
        next = page.next;
        if (next !== undefined) continue;
        this.items = items;
        return page.resourceVersion;
      }
    } catch (error) {
      this.items = undefined;
      throw error;
    } finally {
      this.listener.changed();
    }
  }

  private apply(pod: Pod, deleted: boolean): void {
    // A watch that has been given up may still deliver what it had buffered.
    if (this.step.signal.aborted) return;
    const uid = pod.metadata?.uid ?? '';
    if (deleted) this.items?.delete(uid);
    else this.items?.set(uid, this.listener.read(pod));
    this.listener.changed();
  }
}
