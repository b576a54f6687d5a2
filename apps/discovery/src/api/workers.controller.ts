import { Controller } from '@nestjs/common';
import { MessagePattern, Payload } from '@nestjs/microservices';
import { validated } from '@turnout/bus';
import {
  ADD_WORKER,
  type ApiWorker,
  PATCH_WORKER,
  REMOVE_WORKER,
  REPLACE_WORKER,
  type WorkerEdit,
  type WorkerPatch,
} from '@turnout/protocol';
import { ApiWorkers } from './api-workers';

@Controller()
export class WorkersController {
  constructor(private readonly workers: ApiWorkers) {}

  @MessagePattern(ADD_WORKER.subject)
  add(@Payload(validated(ADD_WORKER.request)) { worker }: { worker: ApiWorker }): Promise<WorkerEdit> {
    return this.workers.add(worker);
  }

  @MessagePattern(REPLACE_WORKER.subject)
  replace(
    @Payload(validated(REPLACE_WORKER.request)) { worker_id, worker }: { worker_id: string; worker: ApiWorker },
  ): Promise<WorkerEdit> {
    return this.workers.replace(worker_id, worker);
  }

  @MessagePattern(PATCH_WORKER.subject)
  patch(
    @Payload(validated(PATCH_WORKER.request)) { worker_id, patch }: { worker_id: string; patch: WorkerPatch },
  ): Promise<WorkerEdit> {
    return this.workers.patch(worker_id, patch);
  }

  @MessagePattern(REMOVE_WORKER.subject)
  remove(@Payload(validated(REMOVE_WORKER.request)) { worker_id }: { worker_id: string }): Promise<WorkerEdit> {
    return this.workers.remove(worker_id);
  }
}
