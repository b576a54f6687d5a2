import { Injectable, type OnModuleDestroy } from '@nestjs/common';
import { encodeMessage } from '@turnout/bus';
import { type EngineReading, SUBJECTS } from '@turnout/protocol';
import { ServiceContext } from '@turnout/service';

/** Short, since ingress compares an engine's count with its own at the moment of arrival. */
const BATCH_MS = 50;
const MAX_BATCH = 1_000;

/** Tells every ingress what the polls found, in batches. */
@Injectable()
export class Readings implements OnModuleDestroy {
  private readonly batch: EngineReading[] = [];
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly context: ServiceContext) {}

  add(reading: EngineReading): void {
    // A flush goes ahead of its reply, so that it does not erase the placements of the caller's next requests.
    if (this.batch.push(reading) >= MAX_BATCH || reading.flushed) this.send();
    else this.timer ??= setTimeout(() => this.send(), BATCH_MS);
  }

  onModuleDestroy(): void {
    clearTimeout(this.timer);
  }

  private send(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    this.context.bus.publish(SUBJECTS.engineReadings, encodeMessage({ readings: this.batch.splice(0) }));
  }
}
