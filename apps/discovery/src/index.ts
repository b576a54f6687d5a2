import { FleetTables, startBusApplication, type StartService } from '@turnout/service';
import { ConfiguredWorkers } from './configured-workers';
import { EventStream } from './event-stream';
import { Reconciler } from './reconciler';
import { WorkerRegistry } from './worker-registry';

export const startDiscovery: StartService = async (context) => {
  const app = await startBusApplication(context, {
    providers: [FleetTables, WorkerRegistry, ConfiguredWorkers, Reconciler, EventStream],
  });
  const tables = app.get(FleetTables);
  return {
    notReadyReason: () => (tables.synced ? undefined : 'the registry has not been read yet'),
    close: () => app.close(),
  };
};
