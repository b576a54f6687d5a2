import type { Bus, Unsubscribe } from '@turnout/bus';
import type { CloudEvent, EventFamily } from '@turnout/protocol';
import type { Metrics } from '@turnout/telemetry';
import { randomUUID } from 'node:crypto';

const MAX_OUTBOX_EVENTS = 10_000;

export interface EventOptions {
  /** Also JetStream's de-duplication key. A random one by default. */
  readonly id?: string;
  readonly traceparent?: string | undefined;
}

interface OutgoingEvent {
  readonly subject: string;
  readonly data: Buffer;
  readonly headers: Record<string, string>;
}

/** Publishes CloudEvents without ever waiting. While the bus is down they wait in a bounded outbox. */
export class EventPublisher {
  private readonly outbox: OutgoingEvent[] = [];
  private readonly dropped: ReturnType<Metrics['counter']>;
  private readonly thisTurn: OutgoingEvent[] = [];
  private readonly stopWatchingBus: Unsubscribe;

  constructor(
    private readonly bus: Bus,
    private readonly nodeName: string,
    metrics: Metrics,
  ) {
    this.dropped = metrics.counter('events_dropped_total', 'Events that could not be published');
    this.stopWatchingBus = bus.onConnectionChange((connected) => {
      if (connected) for (const event of this.outbox.splice(0)) this.send(event);
    });
  }

  publish<Verb extends string, Data>(
    { entity }: EventFamily<Verb, Data>,
    verb: NoInfer<Verb>,
    data: NoInfer<Data>,
    { id = randomUUID(), traceparent }: EventOptions = {},
  ): void {
    const event: CloudEvent<Data> = {
      specversion: '1.0',
      id,
      source: `/${this.bus.prefix}/${this.nodeName}`,
      type: `turnout.${entity}.${verb}`,
      time: new Date().toISOString(),
      datacontenttype: 'application/json',
      traceparent,
      data,
    };
    const headers: Record<string, string> = { 'Nats-Msg-Id': id };
    if (traceparent) headers.traceparent = traceparent;
    // One turn's events share one write to the socket, which costs more than all else here.
    if (this.thisTurn.length === 0) setImmediate(() => this.flush());
    this.thisTurn.push({ subject: `events.${entity}.${verb}`, data: Buffer.from(JSON.stringify(event)), headers });
  }

  close(): void {
    this.flush();
    this.stopWatchingBus();
  }

  private flush(): void {
    for (const event of this.thisTurn.splice(0)) this.send(event);
  }

  private send(event: OutgoingEvent): void {
    try {
      if (this.bus.publish(event.subject, event.data, { headers: event.headers })) return;
      if (this.outbox.length < MAX_OUTBOX_EVENTS) this.outbox.push(event);
      else this.dropped.inc();
    } catch {
      this.dropped.inc();
    }
  }
}
