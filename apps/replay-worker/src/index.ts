import { startBusApplication, type StartService } from '@turnout/service';

import { JobReporter } from './job-reporter';
import { JobSlots } from './job-slots';
import { JobsController } from './jobs.controller';
import { ListingController } from './listing.controller';
import { QueueDepth } from './queue-depth';

export { JetStreamJobQueue } from './jetstream/jetstream-job-queue';

export const startReplayWorker: StartService = (context) =>
  startBusApplication(context, {
    controllers: [JobsController, ListingController],
    providers: [JobReporter, JobSlots, QueueDepth],
  });
