import { Injectable } from '@nestjs/common';
import type { Heartbeat } from '@turnout/protocol';
import { ServiceContext } from '@turnout/service';

/** As long as a node that we have heard may be silent before it counts as down. */
const SILENCE_MS = 7_000;

/** Which discovery replica acts where replicas could disagree. Everyone computes it from the heartbeats. */
@Injectable()
export class Leadership {
  private listeningSinceMs = performance.now();

  constructor(private readonly context: ServiceContext) {
    context.bus.onConnectionChange(() => (this.listeningSinceMs = performance.now()));
  }

  /** Whether a node that has not been heard from can be taken for gone. */
  get hasHeardEveryone(): boolean {
    return this.context.bus.connected && performance.now() - this.listeningSinceMs > SILENCE_MS;
  }

  /** The newest eligible replica leads, so during a rolling update the newest settings count. */
  leads(eligible: (replica: Heartbeat) => boolean = () => true): boolean {
    const { cluster } = this.context;
    const replicas = cluster.alive('discovery').filter(eligible);
    replicas.sort((a, b) => b.started_at_ms - a.started_at_ms || a.name.localeCompare(b.name));
    return replicas[0]?.name === cluster.name;
  }
}
