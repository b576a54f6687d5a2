import { Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { callRpc } from '@turnout/bus';
import { atNode, messageOf, WARM_UP } from '@turnout/protocol';
import { FleetTables, ServiceContext, waitUntil } from '@turnout/service';
import { Peers } from './peers';
import { RoutingMemory } from './routing-memory';

/** After this the replica takes requests, and the rest arrives while it does. */
const MAX_START_DELAY_MS = 5_000;
const PAGE_TIMEOUT_MS = 3_000;
const MAX_PEERS_ASKED = 3;

/** Copies what one running peer remembers, before this ingress opens its port. */
@Injectable()
export class WarmUp implements OnApplicationBootstrap, OnModuleDestroy {
  private readonly asked = new Set<string>();
  private state: 'cold' | 'copying' | 'over' = 'cold';

  constructor(
    private readonly context: ServiceContext,
    private readonly tables: FleetTables,
    private readonly peers: Peers,
    private readonly memory: RoutingMemory,
  ) {}

  async onApplicationBootstrap(): Promise<void> {
    // A peer that is slow to show itself is still copied, only later.
    const attempt = (): void => void this.copyFromAPeer();
    this.peers.onChange(attempt);
    this.tables.registry.onSync(attempt);
    this.tables.snapshots.onSync(attempt);
    await waitUntil(() => this.tables.synced && this.state !== 'copying', MAX_START_DELAY_MS);
  }

  onModuleDestroy(): void {
    this.state = 'over';
  }

  private async copyFromAPeer(): Promise<void> {
    // The router drops what it is told of workers that it does not know yet.
    if (this.state !== 'cold' || !this.tables.synced) return;
    const peer = this.olderPeers().find((name) => !this.asked.has(name));
    if (peer === undefined || this.asked.size >= MAX_PEERS_ASKED) return;
    this.asked.add(peer);
    this.state = 'copying';
    try {
      await this.copyFrom(peer);
      this.state = 'over';
    } catch (error) {
      this.context.log.warn({ peer, reason: messageOf(error) }, 'could not warm up from a peer');
      if (this.state === 'copying') this.state = 'cold';
      await this.copyFromAPeer();
    }
  }

  /** A younger one has nothing that it did not get from us or tell us. */
  private olderPeers(): string[] {
    const { answering, all } = this.peers;
    const { startedAtMs } = this.context.cluster;
    return all
      .filter(({ heartbeat }) => heartbeat.started_at_ms < startedAtMs && answering.includes(heartbeat.name))
      .map(({ heartbeat }) => heartbeat.name);
  }

  private async copyFrom(peer: string): Promise<void> {
    const { bus, cluster, log } = this.context;
    const [rpc, startedAtMs] = [atNode(WARM_UP, peer), performance.now()];
    let factCount = 0;
    for (let page = 0; this.state === 'copying'; page++) {
      const { facts, last } = await callRpc(bus, rpc, { from: cluster.name, page }, { timeoutMs: PAGE_TIMEOUT_MS });
      this.memory.learn(facts);
      factCount += facts.length;
      if (last) break;
    }
    log.info({ peer, facts: factCount, duration_ms: Math.round(performance.now() - startedAtMs) }, 'warmed up');
  }
}
