import { type StartService, startBusApplication } from '@turnout/service';
import { PausesController } from './pauses.controller';
import { Pauses } from './pauses';
import { StoreKeeper } from './store-keeper';

export const startWorkflowState: StartService = async (context) => {
  const app = await startBusApplication(context, { controllers: [PausesController], providers: [StoreKeeper, Pauses] });
  return { close: () => app.close() };
};
