import { decodeMessage, NatsBus, type NatsSettings } from '@turnout/bus';
import type { Job, JobQueue, JobWatcher, RunOptions } from '@turnout/jobs';
import { messageOf, REPLAY_EVENTS, UsageError } from '@turnout/protocol';
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';

import { JobStore } from './job-store';

/** Events make a sweep prompt. This check makes it right when they are lost. */
const CHECK_INTERVAL_MS = 3_000;
const MAX_OUTAGE_MS = 120_000;
/** After this many claim periods without an event, the workers are reading a very large trace or are gone. */
const SILENT_CLAIMS = 3;

const eventSchema = z.object({ type: z.string(), data: REPLAY_EVENTS.data });

/** Runs jobs on the replay workers of a NATS installation. */
export class JetStreamJobQueue implements JobQueue {
  static async connect(settings: NatsSettings, notice: (message: string) => void): Promise<JetStreamJobQueue> {
    const tell = (_fields: object, message: string): void => notice(message);
    return new JetStreamJobQueue(await NatsBus.connect(settings, { info: tell, warn: tell, error: tell }));
  }

  private constructor(private readonly bus: NatsBus) {}

  async run(jobs: readonly Job[], watcher: JobWatcher, { rerun }: RunOptions = {}): Promise<void> {
    const store = await JobStore.open(this.bus);
    const pending = new Map<string, Job>();
    for (const job of jobs) {
      const stored = await store.reusableResult(job.id, rerun);
      if (stored) watcher.settled(job, stored, true);
      else pending.set(job.id, job);
    }
    await new Submission(this.bus, store, pending, watcher).follow();
  }

  close(): Promise<void> {
    return this.bus.close();
  }
}

/** Keeps some jobs queued until each has an outcome. */
class Submission {
  private readonly announced = new Set<string>();
  private heardAtMs = Date.now();
  private wake = new AbortController();

  constructor(
    private readonly bus: NatsBus,
    private store: JobStore,
    private readonly pending: Map<string, Job>,
    private readonly watcher: JobWatcher,
  ) {}

  async follow(): Promise<void> {
    if (this.pending.size === 0) return;
    const unsubscribe = this.bus.subscribe(`events.${REPLAY_EVENTS.entity}.*`, ({ data }) => this.hear(data));
    try {
      await this.enqueue([...this.pending.values()]);
      let checkedAtMs = Date.now();
      while (this.pending.size > 0) {
        const { signal } = this.wake;
        await sleep(Math.max(0, checkedAtMs + CHECK_INTERVAL_MS - Date.now()), undefined, { signal }).catch(
          () => undefined,
        );
        this.wake = new AbortController();
        for (const id of this.announced) {
          this.announced.delete(id);
          await this.collect(id);
        }
        if (Date.now() < checkedAtMs + CHECK_INTERVAL_MS) continue;
        await this.check();
        checkedAtMs = Date.now();
      }
    } finally {
      unsubscribe();
    }
  }

  private hear(data: Buffer): void {
    this.heardAtMs = Date.now();
    const event = eventSchema.safeParse(decodeMessage(data)).data;
    const job = event && this.pending.get(event.data.job_id);
    if (!job) return;
    this.watcher.progressed(job, event.data.progress);
    if (!/\.(completed|failed)$/.test(event.type)) return;
    this.announced.add(job.id);
    this.wake.abort();
  }

  private async collect(id: string): Promise<void> {
    const job = this.pending.get(id);
    const outcome = job && (await this.patiently(() => this.store.outcome(id)));
    if (!job || !outcome) return;
    this.pending.delete(id);
    this.watcher.settled(job, outcome, false);
  }

  /** A worker stores a job's outcome before the job leaves the queue, so one that is in neither place was lost. */
  private async check(): Promise<void> {
    const build = [...this.pending.values()].at(0)?.build;
    if (build === undefined) return;
    const queued = await this.patiently(() => this.store.queue.queuedIds({ build }));
    for (const id of this.pending.keys()) if (!queued.has(id)) await this.collect(id);
    const lost = [...this.pending.values()].filter(({ id }) => !queued.has(id));
    await this.patiently(() => this.enqueue(lost));
    if (this.pending.size > 0) await this.explainWait(build);
  }

  private async explainWait(build: string): Promise<void> {
    const { asking, claims, claimMs } = await this.patiently(() => this.store.queue.workersOf(build));
    if (asking > 0) return;
    const advice = 'start one with `turnout replay-worker --nats URL`';
    const silenceMs = SILENT_CLAIMS * claimMs;
    if (claims === 0) this.watcher.notice(`waiting for a replay worker of build ${build}; ${advice}`);
    else if (Date.now() - this.heardAtMs > silenceMs) {
      this.watcher.notice(`no replay worker has reported for ${silenceMs / 1000} s; if none is running, ${advice}`);
    }
  }

  private async enqueue(jobs: readonly Job[]): Promise<void> {
    const files = new Map(jobs.flatMap(({ trace }) => trace.files).map((file) => [file.sha256, file]));
    for (const file of files.values()) await this.store.upload(file);
    for (const job of jobs) {
      const stored = job.trace.files.map((file) => ({ ...file, location: file.sha256 }));
      await this.store.queue.add({ ...job, trace: { ...job.trace, files: stored } });
    }
  }

  /** Rides out a restart of NATS, even one that lost its files. */
  private async patiently<T>(call: () => Promise<T>): Promise<T> {
    const deadlineMs = Date.now() + MAX_OUTAGE_MS;
    for (let failed = false; ; failed = true) {
      try {
        if (failed) this.store = await JobStore.open(this.bus);
        return await call();
      } catch (error) {
        if (error instanceof UsageError) throw error;
        if (Date.now() > deadlineMs) {
          throw new Error(`JetStream keeps failing (${messageOf(error)}); run the sweep again to resume it`, {
            cause: error,
          });
        }
        await sleep(CHECK_INTERVAL_MS);
      }
    }
  }
}
