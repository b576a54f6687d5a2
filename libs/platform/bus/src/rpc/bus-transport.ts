import { type CustomTransportStrategy, type MessageHandler, Server } from '@nestjs/microservices';
import { GatewayError, type RpcFailure } from '@turnout/protocol';
import { lastValueFrom } from 'rxjs';
import { type Bus, BusError, type BusLog, type BusMessage, type Unsubscribe } from '../bus';
import { decodeMessage, encodeMessage } from '../json';
import { DEADLINE_HEADER, LateCalls } from './late-calls';

/**
 * Serves Nest's `@MessagePattern` and `@EventPattern` handlers on a bus, in plain JSON that any NATS client can send.
 * One replica of a service gets each request; every replica gets each event. `@Ctx()` is the `BusMessage`.
 */
export class BusTransport extends Server implements CustomTransportStrategy {
  private readonly subscriptions: Unsubscribe[] = [];
  private readonly running = new Set<Promise<void>>();
  private readonly lateCalls = new LateCalls();

  constructor(
    private readonly bus: Bus,
    private readonly queue: string,
    private readonly log: BusLog,
  ) {
    super();
  }

  async listen(listening: () => void): Promise<void> {
    for (const [subject, handler] of this.messageHandlers) {
      const receive = (message: BusMessage): void => {
        if (this.lateCalls.isLate(Number(message.header(DEADLINE_HEADER)))) return;
        const run = this.run(handler, message).finally(() => this.running.delete(run));
        this.running.add(run);
      };
      this.subscriptions.push(this.bus.subscribe(subject, receive, handler.isEventHandler ? undefined : this.queue));
    }
    await this.bus.flush();
    listening();
  }

  /** Takes no more messages but those already sent its way, and waits for their handlers. */
  async close(): Promise<void> {
    await Promise.all(this.subscriptions.splice(0).map((subscription) => this.bus.drain(subscription)));
    this.lateCalls.close();
    await Promise.all(this.running);
  }

  on(): never {
    throw new Error('the bus transport has no events of its own');
  }

  unwrap<T>(): T {
    return this.bus as T;
  }

  private async run(handler: MessageHandler, message: BusMessage): Promise<void> {
    try {
      const result = this.transformToObservable(await handler(decodeMessage(message.data), message));
      const reply: unknown = await lastValueFrom(result, { defaultValue: undefined });
      if (!handler.isEventHandler) message.respond(encodeMessage(reply ?? {}));
    } catch (error) {
      const known = error instanceof GatewayError;
      const trace_id = message.header('traceparent')?.split('-')[1];
      if (!known || handler.isEventHandler)
        this.log.error({ err: error, subject: message.subject, trace_id }, 'a handler failed');
      if (!handler.isEventHandler) message.respond(encodeMessage(toFailure(error)));
    }
  }
}

export function toFailure(error: unknown): RpcFailure {
  if (error instanceof GatewayError) {
    const { code, message, options } = error;
    return { error: { code, message, param: options.param, retry_after_ms: options.retryAfterMs } };
  }
  return {
    error: { code: 'internal_error', message: error instanceof BusError ? error.message : 'the handler failed' },
  };
}
