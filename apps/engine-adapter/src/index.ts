import { FleetTables, startBusApplication, type StartService, waitUntil } from '@turnout/service';
import { AdapterController } from './adapter.controller';
import { CallServer } from './call-server';
import { EngineClients } from './engine-clients';
import { OwnedWorkers } from './owned-workers';
import { Sidecar } from './sidecar';

const FIRST_SYNC_TIMEOUT_MS = 5_000;

export const startEngineAdapter: StartService = async (context) => {
  const app = await startBusApplication(context, {
    controllers: [AdapterController],
    providers: [FleetTables, Sidecar, EngineClients, OwnedWorkers, CallServer],
  });
  const tables = app.get(FleetTables);
  // Calls arrive as soon as this returns, and need the registry.
  await waitUntil(() => tables.synced, FIRST_SYNC_TIMEOUT_MS);
  return {
    notReadyReason: () => (tables.synced ? undefined : 'the registry has not been read yet'),
    close: () => app.close(),
  };
};
