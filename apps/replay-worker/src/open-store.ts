import { type Bus, NatsBus } from '@turnout/bus';
import { GatewayError } from '@turnout/protocol';

import { JobStore } from './jetstream/job-store';

export function openStore(bus: Bus): Promise<JobStore> {
  if (bus instanceof NatsBus) return JobStore.open(bus);
  throw new GatewayError('invalid_request', 'replay jobs need --nats; without it, use `turnout sweep`');
}
