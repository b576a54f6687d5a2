import { FleetTables, startBusApplication, type StartService } from '@turnout/service';
import { ApiWorkers } from './api/api-workers';
import { Removals } from './api/removals';
import { WorkerKeys } from './worker-keys';
import { WorkersController } from './api/workers.controller';
import { ConfiguredWorkers } from './configured-workers';
import { Drains } from './drains';
import { KubernetesWorkers } from './kubernetes/kubernetes-workers';
import { PodView } from './kubernetes/pod-view';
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
      PodView,
      KubernetesWorkers,
      NodeEvents,
      ApiWorkers,
      Removals,
      WorkerKeys,
      Drains,
      Reconciler,
    ],
  });
  const tables = app.get(FleetTables);
  const pods = app.get(PodView);
  return {
    notReadyReason: () => (tables.synced ? pods.notReadyReason() : 'the registry has not been read yet'),
    close: () => app.close(),
  };
};
