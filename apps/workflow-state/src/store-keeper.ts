import { Injectable, type OnModuleDestroy, type OnModuleInit } from '@nestjs/common';
import type { Unsubscribe } from '@turnout/bus';
import type { Config } from '@turnout/config';
import { messageOf, UsageError } from '@turnout/protocol';
import { ServiceContext } from '@turnout/service';
import { type Backend, backendOf, IS_SHARED, mayHoldPauses, openStore } from './open-store';
import { cannotShare, joinReplicas, otherReplicas } from './replica-check';
import type { PauseStore } from './stores/pause-store';
import { Sweeper } from './sweeper';

export interface OpenStore {
  readonly backend: Backend;
  readonly store: PauseStore;
  readonly sweeper: Sweeper;
  readonly leaveReplicas: Unsubscribe;
}

const hasWorkflows = (config: Config): boolean => Object.keys(config.workflows).length > 0;

/** Opens the service's one store when it is first needed, and keeps it through every reload until shutdown. */
@Injectable()
export class StoreKeeper implements OnModuleInit, OnModuleDestroy {
  private opening: Promise<OpenStore> | undefined;
  private opened: OpenStore | undefined;
  private stopWatching: Unsubscribe | undefined;

  constructor(private readonly context: ServiceContext) {}

  async onModuleInit(): Promise<void> {
    const { config } = this.context;
    this.registerGauges();
    config.require((next) => this.check(next));
    this.stopWatching = config.onChange((next) => this.reloaded(next));
    if (hasWorkflows(config.current)) await this.open();
  }

  async onModuleDestroy(): Promise<void> {
    this.stopWatching?.();
    const opened = await this.opening?.catch(() => undefined);
    opened?.leaveReplicas();
    await opened?.sweeper.close();
    await opened?.store.close();
  }

  open(): Promise<OpenStore> {
    return (this.opening ??= this.openNow().catch((error: unknown) => {
      this.opening = undefined;
      throw error;
    }));
  }

  /** For reads. A pause outlives its workflow's removal and a restart, but no store is made just to find it empty. */
  async existing(mayOpen = true): Promise<OpenStore | undefined> {
    const { current } = this.context.config;
    return this.opening ?? (mayOpen && mayHoldPauses(backendOf(current), current) ? this.open() : undefined);
  }

  private async openNow(): Promise<OpenStore> {
    const { context } = this;
    const backend = backendOf(context.config.current);
    const store = await openStore(backend, context);
    const leaveReplicas = await joinReplicas(context, backend, store).catch(async (error: unknown) => {
      await store.close();
      throw error;
    });
    context.log.info({ backend }, 'workflow store opened');
    return (this.opened = { backend, store, leaveReplicas, sweeper: new Sweeper(store, context) });
  }

  private check(config: Config): void {
    const backend = backendOf(config);
    if (backend === 'redis' && !config.redis)
      throw new UsageError('workflow_state.backend is redis, so --redis is needed');
    const peer = otherReplicas(this.context).at(0);
    if (peer && !IS_SHARED[backend] && hasWorkflows(config) && !this.opening) throw cannotShare(backend, peer);
  }

  private reloaded(config: Config): void {
    const { log } = this.context;
    if (this.opened && this.opened.backend !== backendOf(config)) {
      log.warn({ keys: ['workflow_state.backend'] }, 'these settings take effect only after a restart');
    }
    if (!hasWorkflows(config)) return;
    this.open().catch((error: unknown) =>
      log.error({ reason: messageOf(error) }, 'the workflow store cannot be opened'),
    );
  }

  private registerGauges(): void {
    const { metrics } = this.context;
    metrics.gauge('workflow_store_entries', 'Pauses and stored replies', ['kind'], (gauge) => {
      const usage = this.opened?.sweeper.usage;
      if (!usage) return;
      gauge.set({ kind: 'pause' }, usage.pauses);
      gauge.set({ kind: 'reply' }, usage.replies);
    });
    metrics.gauge('workflow_store_bytes', 'Bytes counted against max_total_bytes', ['backend'], (gauge) => {
      if (this.opened?.sweeper.usage) gauge.set({ backend: this.opened.backend }, this.opened.sweeper.usage.bytes);
    });
  }
}
