import { Controller, type OnModuleDestroy } from '@nestjs/common';
import { Ctx, MessagePattern, Payload } from '@nestjs/microservices';
import { type BusMessage, encodeMessage, RpcStreamServer, type StreamedCallHead, validated } from '@turnout/bus';
import { type Claim, GatewayError, type Lease, type NewPause, PAUSE_RPCS, type Settlement } from '@turnout/protocol';
import { ServiceContext } from '@turnout/service';
import type { z } from 'zod';
import { Pauses } from './pauses';

const { create, peek, claim, renew, release, settle, list, delete: remove, locate } = PAUSE_RPCS;

/** JSON spends at most six bytes on a character. */
const MOST_BYTES_PER_CHAR = 6;
const ENVELOPE_BYTES = 256;

@Controller()
export class PausesController implements OnModuleDestroy {
  private streams: RpcStreamServer | undefined;

  constructor(
    private readonly context: ServiceContext,
    private readonly pauses: Pauses,
  ) {}

  @MessagePattern(create.subject)
  create(@Payload(validated(create.request)) pause: NewPause, @Ctx() message: BusMessage): Promise<object> {
    return this.pauses.create(pause, message.header('traceparent'));
  }

  @MessagePattern(peek.subject)
  peek(@Payload(validated(peek.request)) { id, tenant }: z.infer<typeof peek.request>): Promise<object> {
    return this.pauses.peek(id, tenant);
  }

  @MessagePattern(claim.subject)
  async claim(@Payload(validated(claim.request)) request: Claim, @Ctx() message: BusMessage): Promise<object> {
    const result = await this.pauses.claim(request, message.header('traceparent'));
    const payload = 'state' in result ? result.state : 'reply' in result ? result.reply : '';
    const roomBytes = this.context.bus.maxPayloadBytes - ENVELOPE_BYTES;
    const fits = payload.length * MOST_BYTES_PER_CHAR <= roomBytes || encodeMessage(result).length <= roomBytes;
    return fits ? result : { outcome: 'oversized' };
  }

  @MessagePattern(renew.subject)
  renew(@Payload(validated(renew.request)) lease: Lease): Promise<object> {
    return this.pauses.renew(lease);
  }

  @MessagePattern(release.subject)
  release(@Payload(validated(release.request)) lease: Lease, @Ctx() message: BusMessage): Promise<void> {
    return this.pauses.release(lease, message.header('traceparent'));
  }

  @MessagePattern(settle.subject)
  settle(@Payload(validated(settle.request)) settlement: Settlement, @Ctx() message: BusMessage): Promise<object> {
    return this.pauses.settle(settlement, message.header('traceparent'));
  }

  @MessagePattern(list.subject)
  list(@Payload(validated(list.request)) { offset, limit, configured }: z.infer<typeof list.request>): Promise<object> {
    return this.pauses.list(offset, limit, configured);
  }

  @MessagePattern(remove.subject)
  delete(@Payload(validated(remove.request)) { id, configured }: z.infer<typeof remove.request>): Promise<object> {
    return this.pauses.delete(id, configured);
  }

  @MessagePattern(locate.subject)
  locate(): object {
    const { bus, cluster, log } = this.context;
    this.streams ??= new RpcStreamServer(bus, cluster.name, log, (head, request) => this.streamed(head, request));
    return { node: cluster.name };
  }

  async onModuleDestroy(): Promise<void> {
    await this.streams?.close();
  }

  private async streamed({ subject, traceparent }: StreamedCallHead, request: unknown): Promise<object> {
    if (subject === create.subject) return this.pauses.create(create.request.parse(request), traceparent);
    if (subject === claim.subject) return this.pauses.claim(claim.request.parse(request), traceparent);
    if (subject === settle.subject) return this.pauses.settle(settle.request.parse(request), traceparent);
    throw new GatewayError('invalid_request', `${subject} is not served over a stream`);
  }
}
