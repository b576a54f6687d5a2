import type { ServiceName } from '@turnout/protocol';
import type { StartService } from '@turnout/service';

/** In the order that `serve` starts them. Ingress is last, so it is the first to drain. */
const STARTERS: readonly (readonly [ServiceName, () => Promise<StartService>])[] = [
  ['discovery', async () => (await import('@turnout/discovery')).startDiscovery],
  ['engine-adapter', async () => (await import('@turnout/engine-adapter')).startEngineAdapter],
  ['replay-worker', async () => (await import('@turnout/replay-worker')).startReplayWorker],
  ['workflow-state', async () => (await import('@turnout/workflow-state')).startWorkflowState],
  ['ingress', async () => (await import('@turnout/ingress')).startIngress],
];

export function loadServices(command: ServiceName | 'serve'): Promise<[ServiceName, StartService][]> {
  const wanted = STARTERS.filter(([name]) => command === 'serve' || command === name);
  return Promise.all(wanted.map(async ([name, load]): Promise<[ServiceName, StartService]> => [name, await load()]));
}
