import { Injectable, type OnModuleDestroy, type OnModuleInit } from '@nestjs/common';
import { NatsBus } from '@turnout/bus';
import { messageOf } from '@turnout/protocol';
import { ServiceContext } from '@turnout/service';
import { nanos, type NatsError } from 'nats';

const MAX_AGE_MS = 7 * 24 * 3600 * 1000;
const MAX_BYTES = 2 ** 29;
// The server holds every id of this window in memory.
const DUPLICATE_WINDOW_MS = 10_000;
const STREAM_NAME_IN_USE = 10058;
const RETRY_MS = 5_000;

/** Makes the JetStream stream that keeps events. One that exists is left as its operator set it. */
@Injectable()
export class EventStream implements OnModuleInit, OnModuleDestroy {
  private stopListening: (() => void) | undefined;
  private retryTimer: NodeJS.Timeout | undefined;

  constructor(private readonly context: ServiceContext) {}

  async onModuleInit(): Promise<void> {
    const { bus } = this.context;
    if (!(bus instanceof NatsBus)) return;
    this.stopListening = bus.onConnectionChange((connected) => connected && void this.ensure(bus));
    await this.ensure(bus);
  }

  onModuleDestroy(): void {
    this.stopListening?.();
    clearTimeout(this.retryTimer);
  }

  private async ensure(bus: NatsBus): Promise<void> {
    clearTimeout(this.retryTimer);
    try {
      const { streams } = await bus.connection.jetstreamManager({ checkAPI: false });
      await streams.add({
        name: `${bus.prefix.toUpperCase()}_EVENTS`,
        subjects: [`${bus.prefix}.events.>`],
        max_age: nanos(MAX_AGE_MS),
        max_bytes: MAX_BYTES,
        duplicate_window: nanos(DUPLICATE_WINDOW_MS),
        num_replicas: bus.replicas,
      });
    } catch (error) {
      if ((error as NatsError).api_error?.err_code === STREAM_NAME_IN_USE) return;
      this.context.log.warn({ reason: messageOf(error) }, 'events are not being kept; trying again shortly');
      this.retryTimer = setTimeout(() => void this.ensure(bus), RETRY_MS).unref();
    }
  }
}
