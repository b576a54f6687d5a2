import { Controller } from '@nestjs/common';
import { EventPattern, Payload } from '@nestjs/microservices';
import { validated } from '@turnout/bus';
import { probeWorkerSchema, SUBJECTS } from '@turnout/protocol';
import { OwnedWorkers } from './owned-workers';

@Controller()
export class AdapterController {
  constructor(private readonly owned: OwnedWorkers) {}

  /** Ingress saw a call fail, so the owner need not wait for the next probe to find out. */
  @EventPattern(SUBJECTS.probeWorker)
  probe(@Payload(validated(probeWorkerSchema)) { worker_id }: { worker_id: string }): void {
    this.owned.probeSoon(worker_id);
  }
}
