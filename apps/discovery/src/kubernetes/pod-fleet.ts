import type { KubernetesSettings } from '@turnout/config';
import { messageOf, UsageError, workerIdOf, type WorkerType } from '@turnout/protocol';
import type { Logger } from '@turnout/telemetry';
import type { WorkerSpec } from '../worker-registry';
import type { Pod, PodApi } from './pod-api';
import { PodWatch } from './pod-watch';
import { workersOfPod } from './pod-workers';

const TIMING = { listTimeoutMs: 30_000, leastPauseMs: 250, longestPauseMs: 5_000 };

interface Offer {
  readonly createdAtMs: number;
  readonly workers: readonly (readonly [id: string, spec: WorkerSpec])[];
}

/** The selectors in use. A pod that matches several counts under the first. */
export function selectorsOf(settings: KubernetesSettings): (readonly [WorkerType, string])[] {
  if (!settings.service_discovery) return [];
  const { prefill_selector, decode_selector, selector } = settings;
  const all = [
    ['prefill', prefill_selector.join()],
    ['decode', decode_selector.join()],
    ['regular', selector.join()],
  ] as const;
  const used = all.filter(([, terms]) => terms !== '');
  if (used.length > 0) return used;
  throw new UsageError('--service-discovery needs --selector, or --prefill-selector and --decode-selector');
}

/** The workers that the cluster's pods offer, under one set of settings. */
export class PodFleet {
  private readonly watches: PodWatch<Offer>[];

  constructor(
    api: PodApi,
    private readonly settings: KubernetesSettings,
    private readonly log: Logger,
    listener: { changed(): void; failed(error: unknown): void },
  ) {
    const timing = { ...TIMING, resyncMs: settings.service_discovery_resync_secs * 1000 };
    this.watches = selectorsOf(settings).map(([type, labelSelector]) => {
      const query = { namespace: settings.service_discovery_namespace, labelSelector };
      return new PodWatch(api, query, timing, { ...listener, read: (pod) => this.offerOf(pod, type) });
    });
  }

  get known(): boolean {
    return this.watches.every(({ items }) => items !== undefined);
  }

  /** By worker id. Of two pods that claim one address, the newer has it. */
  workers(): Map<string, WorkerSpec> {
    const offers = new Map(this.watches.toReversed().flatMap(({ items }) => [...(items ?? [])]));
    const oldestFirst = [...offers.values()].sort((a, b) => a.createdAtMs - b.createdAtMs);
    return new Map(oldestFirst.flatMap(({ workers }) => workers));
  }

  stop(): void {
    for (const watch of this.watches) watch.stop();
  }

  private offerOf(pod: Pod, type: WorkerType): Offer {
    const { name, namespace, creationTimestamp = 0 } = pod.metadata ?? {};
    // A list gives a Date, and a watch gives text.
    const createdAtMs = new Date(creationTimestamp).getTime();
    try {
      const specs = workersOfPod(pod, type, this.settings);
      return { createdAtMs, workers: specs.map((spec) => [workerIdOf(spec.url), spec]) };
    } catch (error) {
      this.log.warn({ pod: name, namespace, reason: messageOf(error) }, 'a pod is left out');
      return { createdAtMs, workers: [] };
    }
  }
}
