import { Injectable } from '@nestjs/common';
import {
  type Claim,
  type ClaimResult,
  GatewayError,
  type Lease,
  messageOf,
  type NewPause,
  type PauseLabel,
  type PauseSummary,
  type Settlement,
  type StoreUsage,
  UsageError,
} from '@turnout/protocol';
import { ServiceContext } from '@turnout/service';
import { logIds, markFailed, SpanKind } from '@turnout/telemetry';
import { type OpenStore, StoreKeeper } from './store-keeper';
import type { PauseStore } from './stores/pause-store';
import { publishPauseEnd } from './sweeper';

const FULL_RETRY_AFTER_MS = 5_000;

type Traceparent = string | undefined;

/** The service's calls: each one store operation, traced, with its refusals as errors for the client. */
@Injectable()
export class Pauses {
  constructor(
    private readonly context: ServiceContext,
    private readonly keeper: StoreKeeper,
  ) {}

  async create(pause: NewPause, traceparent: Traceparent): Promise<object> {
    await this.write('create', traceparent, this.keeper.open(), pause, (store) => store.create(pause));
    return {};
  }

  async settle(settlement: Settlement, traceparent: Traceparent): Promise<{ held: boolean }> {
    const opening = this.keeper.existing();
    const result = await this.write('settle', traceparent, opening, settlement.next, (store) =>
      store.settle(settlement),
    );
    return { held: result === 'stored' };
  }

  async peek(id: string, tenant: string | null): Promise<{ label?: PauseLabel }> {
    return { label: await this.use('peek', undefined, this.keeper.existing(), ({ store }) => store.peek(id, tenant)) };
  }

  async claim(claim: Claim, traceparent: Traceparent): Promise<ClaimResult> {
    const result = await this.use('claim', traceparent, this.keeper.existing(), ({ store }) => store.claim(claim));
    return result ?? { outcome: 'not_found' };
  }

  async renew(lease: Lease): Promise<{ held: boolean }> {
    return {
      held: (await this.use('renew', undefined, this.keeper.existing(), ({ store }) => store.renew(lease))) ?? false,
    };
  }

  async release(lease: Lease, traceparent: Traceparent): Promise<void> {
    await this.use('release', traceparent, this.keeper.existing(), ({ store }) => store.release(lease));
  }

  async list(offset: number, limit: number, mayOpen: boolean): Promise<{ pauses: PauseSummary[]; usage: StoreUsage }> {
    const page = await this.use('list', undefined, this.keeper.existing(mayOpen), async ({ store, sweeper }) => {
      await sweeper.sweep();
      return { pauses: await store.list(offset, limit), usage: await store.usage() };
    });
    return page ?? { pauses: [], usage: { pauses: 0, replies: 0, bytes: 0 } };
  }

  async delete(id: string, mayOpen: boolean): Promise<{ deleted: boolean }> {
    const pause = await this.use('delete', undefined, this.keeper.existing(mayOpen), ({ store }) => store.delete(id));
    if (pause) publishPauseEnd(this.context, pause, 'deleted');
    return { deleted: pause !== undefined };
  }

  private async write(
    operation: string,
    traceparent: Traceparent,
    opening: Promise<OpenStore | undefined>,
    pause: NewPause | undefined,
    put: (store: PauseStore) => ReturnType<PauseStore['settle']>,
  ): Promise<'stored' | 'lost'> {
    const result = await this.use(operation, traceparent, opening, async ({ store, sweeper }) => {
      const first = await put(store);
      if (first !== 'full') return first;
      // What has expired since the last sweep must not turn anyone away.
      await sweeper.sweep();
      return put(store);
    });
    const { max_state_bytes, max_entries, max_total_bytes } = this.context.config.current.workflow_state;
    if (result === 'too_large') {
      const size = `The workflow's plan and its agents' outputs take ${Buffer.byteLength(pause?.state ?? '')} bytes`;
      throw new GatewayError(
        'workflow_state_too_large',
        `${size}; workflow_state.max_state_bytes is ${max_state_bytes}`,
      );
    }
    if (result === 'full') {
      const message = `The workflow store is full (max_entries ${max_entries}, max_total_bytes ${max_total_bytes})`;
      throw new GatewayError('workflow_store_full', message, { retryAfterMs: FULL_RETRY_AFTER_MS });
    }
    return result ?? 'lost';
  }

  /** Resolves to undefined when there is no store. Only a call that is part of a trace gets spans. */
  private async use<T>(
    operation: string,
    traceparent: Traceparent,
    opening: Promise<OpenStore | undefined>,
    work: (opened: OpenStore) => Promise<T>,
  ): Promise<T | undefined> {
    const { tracing, log } = this.context;
    const traced = tracing.enabled && traceparent;
    const spans = traced
      ? [tracing.startSpan(`workflow-state ${operation}`, traceparent, { kind: SpanKind.SERVER })]
      : [];
    try {
      const opened = await opening;
      if (traced && opened?.backend === 'redis') {
        const attributes = { 'db.system.name': 'redis', 'db.operation.name': 'EVALSHA', 'db.query.summary': operation };
        spans.unshift(tracing.startSpan(`redis ${operation}`, spans[0], { kind: SpanKind.CLIENT, attributes }));
      }
      return opened && (await work(opened));
    } catch (error) {
      for (const span of spans) markFailed(span, 'workflow_store_unavailable');
      // The message alone: a Redis error also carries its command, and so the agents' text.
      log.warn({ ...logIds(undefined, traceparent), operation, reason: messageOf(error) }, 'the workflow store failed');
      const reason = error instanceof UsageError ? 'is set up wrongly; see its log' : 'cannot be reached';
      throw new GatewayError('workflow_store_unavailable', `The workflow store ${reason}`);
    } finally {
      for (const span of spans) span.end();
    }
  }
}
