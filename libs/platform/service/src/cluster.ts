import { type Bus, decodeMessage, encodeMessage, Listeners, type Unsubscribe } from '@turnout/bus';
import {
  type Heartbeat,
  heartbeatSchema,
  type NodeStatus,
  type ServiceName,
  SUBJECTS,
  VERSION,
} from '@turnout/protocol';
import { randomBytes } from 'node:crypto';

const BEAT_MS = 1_000;
// Counted in our own beats rather than by the clock, so that our own stall or outage condemns nobody.
const MISSED_BEATS = { suspected: 3, down: 6, forgotten: 60 };
const MAX_NODES = 10_000;

export interface ClusterNode {
  readonly heartbeat: Heartbeat;
  readonly status: NodeStatus;
}

interface TrackedNode {
  heartbeat: Heartbeat;
  status: NodeStatus;
  missedBeats: number;
}

/** This service's heartbeat, and what the heartbeats say of every node, this one included. */
export class Cluster {
  readonly name: string;
  private own: Heartbeat;
  private readonly tracked = new Map<string, TrackedNode>();
  private readonly listeners = new Listeners<[node: ClusterNode, previous: NodeStatus | undefined]>();
  private readonly subscriptions: Unsubscribe[];
  private readonly timer = setInterval(() => this.tick(), BEAT_MS);

  constructor(
    private readonly bus: Bus,
    service: ServiceName,
  ) {
    this.name = `${service}-${randomBytes(6).toString('hex')}`;
    this.own = { name: this.name, service, status: 'INIT', version: VERSION, started_at_ms: Date.now() };
    this.subscriptions = [
      bus.subscribe(SUBJECTS.heartbeat, ({ data }) => this.heard(heartbeatSchema.safeParse(decodeMessage(data)).data)),
      bus.onConnectionChange((connected) => connected && this.beat(true)),
    ];
    this.beat(true);
  }

  get startedAtMs(): number {
    return this.own.started_at_ms;
  }

  get nodes(): ClusterNode[] {
    return [...this.tracked.values()];
  }

  heartbeatOf(name: string): Heartbeat | undefined {
    return this.tracked.get(name)?.heartbeat;
  }

  alive(service: ServiceName): Heartbeat[] {
    return this.nodes
      .filter(({ heartbeat, status }) => status === 'ALIVE' && heartbeat.service === service)
      .map(({ heartbeat }) => heartbeat);
  }

  /** Every replica that hears the same heartbeats names the same one. */
  oldest(service: ServiceName, isEligible: (replica: Heartbeat) => boolean = () => true): string | undefined {
    const replicas = this.alive(service).filter(isEligible);
    return replicas.sort((a, b) => a.started_at_ms - b.started_at_ms || a.name.localeCompare(b.name)).at(0)?.name;
  }

  /** Called when a node's status changes. */
  onChange(listener: (node: ClusterNode, previous: NodeStatus | undefined) => void): Unsubscribe {
    return this.listeners.add(listener);
  }

  /** Changes this node's heartbeat and sends it at once. */
  announce(fields: Partial<Heartbeat>): void {
    this.own = { ...this.own, ...fields };
    this.beat(false);
  }

  /** Passes over a node that failed us, until its next heartbeat. */
  suspect(name: string): void {
    const node = this.tracked.get(name);
    if (node?.status === 'ALIVE') this.setStatus(node, 'SUSPECTED');
  }

  close(): void {
    clearInterval(this.timer);
    for (const unsubscribe of this.subscriptions) unsubscribe();
    this.announce({ status: 'DOWN' });
  }

  private beat(hello: boolean): void {
    this.bus.publish(SUBJECTS.heartbeat, encodeMessage(hello ? { ...this.own, hello } : this.own));
  }

  private heard(heartbeat: Heartbeat | undefined): void {
    if (!heartbeat) return;
    if (heartbeat.hello && heartbeat.name !== this.name) this.beat(false);
    const known = this.tracked.get(heartbeat.name);
    if (known) {
      Object.assign(known, { heartbeat, missedBeats: 0 });
      this.setStatus(known, heartbeat.status);
    } else if (this.tracked.size < MAX_NODES) {
      const node = { heartbeat, status: heartbeat.status, missedBeats: 0 };
      this.tracked.set(heartbeat.name, node);
      this.listeners.emit(node, undefined);
    }
  }

  private tick(): void {
    if (!this.bus.connected) return;
    this.beat(false);
    for (const [name, node] of this.tracked) {
      node.missedBeats++;
      if (node.missedBeats > MISSED_BEATS.forgotten) this.tracked.delete(name);
      else if (node.missedBeats > MISSED_BEATS.down) this.setStatus(node, 'DOWN');
      else if (node.missedBeats > MISSED_BEATS.suspected) this.suspect(name);
    }
  }

  private setStatus(node: TrackedNode, status: NodeStatus): void {
    const previous = node.status;
    node.status = status;
    if (status !== previous) this.listeners.emit(node, previous);
  }
}
