import { type BeforeApplicationShutdown, Injectable, type OnModuleInit } from '@nestjs/common';
import { NatsBus } from '@turnout/bus';
import { messageOf, type UsageGap } from '@turnout/protocol';
import { ServiceContext } from '@turnout/service';
import type { Metrics } from '@turnout/telemetry';
import { LRUCache } from 'lru-cache';
import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import { type EventSource, hearEvents, type NumberedEvent, readStream } from './event-sources';
import { Ledger, type Resumption, type Stretch } from './ledger';
import { type Posting, postingOf } from './sheets';

const RETRY_MS = 1000;
const GIVE_WAY_MS = 3000;
const DROP_OLD_EVERY_MS = 3_600_000;
/** The stream stores a resent event twice if the resend is very late. */
const REMEMBERED_IDS = 100_000;

/** Takes events to the ledger, for as long as the service runs. */
@Injectable()
export class Bookkeeper implements OnModuleInit, BeforeApplicationShutdown {
  private readonly sequencesById = new LRUCache<string, number>({ maxSize: REMEMBERED_IDS, sizeCalculation: () => 1 });
  private readonly posted: ReturnType<Metrics['counter']>;
  private readonly lost: ReturnType<Metrics['counter']>;
  private running: Promise<void> | undefined;
  private isStopping = false;
  private droppedOldAtMs = -Infinity;

  constructor(
    private readonly context: ServiceContext,
    private readonly ledger: Ledger,
  ) {
    this.posted = context.metrics.counter('ledger_events_total', 'Request events that this replica took to the ledger');
    this.lost = context.metrics.counter('ledger_gaps_total', 'Times that events were lost before the ledger read them');
  }

  onModuleInit(): void {
    const { bus } = this.context;
    if (bus instanceof NatsBus) void this.followStream(bus);
    else this.running = this.followLocally(hearEvents(bus));
  }

  /** The stream keeps what has not been read, so only a local batch is waited for. */
  async beforeApplicationShutdown(): Promise<void> {
    this.isStopping = true;
    await this.running;
  }

  private async followStream(bus: NatsBus): Promise<void> {
    while (!this.isStopping) {
      try {
        let position: Resumption | Stretch | undefined = await this.ledger.resume();
        const source = await readStream(bus, position);
        while (!this.isStopping) {
          const stretch = this.stretchOf(source, await source.next(), position);
          if (stretch) await this.giveWay(stretch);
          if (stretch && !this.isStopping) await this.post((position = stretch));
        }
      } catch (error) {
        if (bus.connected && !this.isStopping) this.warn(error);
        await sleep(RETRY_MS, undefined, { ref: false });
      }
    }
  }

  /** All replicas but the oldest come later, and so mostly find their work done instead of racing for each write. */
  private async giveWay({ time }: Stretch): Promise<void> {
    const { cluster } = this.context;
    const waitMs = Math.min(GIVE_WAY_MS, Date.parse(time) + GIVE_WAY_MS - Date.now());
    const oldest = cluster.oldest('accounts') ?? cluster.name;
    if (waitMs > 0 && oldest !== cluster.name) await sleep(waitMs, undefined, { ref: false });
  }

  private async followLocally(source: ReturnType<typeof hearEvents>): Promise<void> {
    let position: Stretch | undefined;
    for (let isLast = false; !isLast;) {
      isLast = this.isStopping;
      const stretch = this.stretchOf(
        source,
        await (isLast ? setImmediate().then(() => source.take()) : source.next()),
        position,
      );
      if (stretch) await this.postUntilSaved((position = stretch));
    }
  }

  /** No stream would give these events again. Later ones wait meanwhile. */
  private async postUntilSaved(stretch: Stretch): Promise<void> {
    for (;;) {
      try {
        return await this.post(stretch);
      } catch (error) {
        this.warn(error);
        if (this.isStopping) return;
        await sleep(RETRY_MS);
      }
    }
  }

  private stretchOf(
    { stream, hasPast }: EventSource,
    events: readonly NumberedEvent[],
    before: Resumption | Stretch | undefined,
  ): Stretch | undefined {
    if (events.length === 0) return undefined;
    const [gaps, postings]: [UsageGap[], Posting[]] = [[], []];
    const isSameStream = before?.stream === stream;
    if (before && !isSameStream && hasPast) gaps.push({ from: before.time, to: events[0].time, events: null });
    const readSequence = before && 'readSequence' in before ? before.readSequence : before?.sequence;
    let last = { sequence: (isSameStream && readSequence) || 0, time: before?.time ?? null };
    for (const { sequence, time, event } of events) {
      if (sequence > last.sequence + 1) gaps.push({ from: last.time, to: time, events: sequence - last.sequence - 1 });
      last = { sequence, time };
      const posting = postingOf(event, sequence);
      if (!posting || (this.sequencesById.get(posting.id) ?? sequence) !== sequence) continue;
      this.sequencesById.set(posting.id, sequence);
      postings.push(posting);
    }
    return { stream, postings, gaps, sequence: last.sequence, time: events[events.length - 1].time };
  }

  private async post(stretch: Stretch): Promise<void> {
    await this.ledger.post(stretch);
    this.posted.inc(stretch.postings.length);
    this.lost.inc(stretch.gaps.length);
    for (const gap of stretch.gaps) this.context.log.error(gap, 'events were lost before the ledger read them');
    if (performance.now() - this.droppedOldAtMs < DROP_OLD_EVERY_MS || !this.ledger.synced) return;
    this.droppedOldAtMs = performance.now();
    await this.ledger.dropOldDays();
  }

  private warn(error: unknown): void {
    this.context.log.warn({ reason: messageOf(error) }, 'the ledger could not be brought up to date');
  }
}
