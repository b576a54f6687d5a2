import { Injectable } from '@nestjs/common';
import { WORKER_STATUSES } from '@turnout/protocol';
import { ServiceContext } from '@turnout/service';
import { Fleet } from './fleet';

@Injectable()
export class FleetMetrics {
  constructor({ metrics }: ServiceContext, fleet: Fleet) {
    metrics.gauge('workers', 'Workers in each state', ['status'], (gauge) => {
      for (const status of WORKER_STATUSES) gauge.set({ status }, 0);
      for (const { record } of fleet.workers.values()) gauge.inc({ status: record.status });
    });
    metrics.gauge('worker_requests_in_flight', 'Requests that this ingress has at a worker', ['worker_id'], (gauge) => {
      for (const worker_id of fleet.workers.keys()) gauge.set({ worker_id }, fleet.router.inFlight(worker_id));
    });
    metrics.gauge('worker_breaker_open', "1 while a worker's breaker is not closed", ['worker_id'], (gauge) => {
      for (const { id, breaker } of fleet.workers.values()) gauge.set({ worker_id: id }, +(breaker.state !== 'closed'));
    });
    metrics.gauge('prefix_index_blocks', 'Size of the prefix index', [], (gauge) =>
      gauge.set(fleet.router.indexBlocks),
    );
  }
}
