import { FleetTables, startBusApplication, type StartService } from '@turnout/service';
import { ApiWorkers } from './api/api-workers';
import { Removals } from './api/removals';
import { WorkerKeys } from './api/worker-keys';
import { WorkersController } from './api/workers.controller';
import { ConfiguredWorkers } from './configured-workers';
import { Drains } from './drains';
import { EventStream } from './event-stream';
import { KubernetesWorkers } from './kubernetes/kubernetes-workers';
import { Leadership } from './leadership';
import { NodeEvents } from './node-events';
import { Reconciler } from './reconciler';
import { SidecarWorkers } from './sidecar-workers';
import { WorkerRegistry } from './worker-registry';

export const startDiscovery: StartService = async (context) => {
  const app = await startBusApplication(context, {
    controllers: [WorkersController],
    providers: [
      FleetTables,
      WorkerRegistry,
      Leadership,
      ConfiguredWorkers,
      SidecarWorkers,
      KubernetesWorkers,
      NodeEvents,
      ApiWorkers,
      Removals,
      WorkerKeys,
      Drains,
      Reconciler,
      EventStream,
    ],
  });
  const tables = app.get(FleetTables);
  const pods = app.get(KubernetesWorkers);
  return {
    notReadyReason: () => (tables.synced ? pods.notReadyReason() : 'the registry has not been read yet'),
    close: () => app.close(),
  };
};
