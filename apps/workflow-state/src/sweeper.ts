import { messageOf, type PauseSummary, type StoreUsage, WORKFLOW_EVENTS } from '@turnout/protocol';
import type { ServiceContext } from '@turnout/service';
import type { PauseStore } from './stores/pause-store';

const INTERVAL_MS = 1_000;
/** Small enough that one batch holds up neither Redis nor the calls behind it. */
const BATCH_ENTRIES = 200;

/** Reports a run that ended in its pause, by expiry or at an admin's word. */
export function publishPauseEnd(
  { events }: ServiceContext,
  { id, label }: PauseSummary,
  cause: 'expired' | 'deleted',
): void {
  const { run_id, workflow, tenant, tool_round, traceparent } = label;
  const error_code = cause === 'deleted' ? cause : null;
  const data = { run_id, workflow, tenant, tool_round, request_id: null, pause_id: id, error_code };
  events.publish(WORKFLOW_EVENTS, cause === 'expired' ? 'expired' : 'failed', data, { traceparent });
}

export class Sweeper {
  /** As of the last sweep; undefined if that failed. */
  usage: StoreUsage | undefined;
  private running: Promise<void> | undefined;
  private closed = false;
  private readonly timer = setInterval(() => void this.sweep(), INTERVAL_MS);

  constructor(
    private readonly store: PauseStore,
    private readonly context: ServiceContext,
  ) {}

  /** Never rejects. A caller that comes during a sweep shares it. */
  sweep(): Promise<void> {
    return (this.running ??= this.sweepAll().finally(() => (this.running = undefined)));
  }

  async close(): Promise<void> {
    this.closed = true;
    clearInterval(this.timer);
    await this.running;
  }

  private async sweepAll(): Promise<void> {
    try {
      for (let more = true; more && !this.closed;) {
        const batch = await this.store.sweep(BATCH_ENTRIES);
        for (const pause of batch.expired) publishPauseEnd(this.context, pause, 'expired');
        more = batch.more;
      }
      this.usage = await this.store.usage();
    } catch (error) {
      if (this.usage) this.context.log.warn({ reason: messageOf(error) }, 'expired pauses cannot be swept');
      this.usage = undefined;
    }
  }
}
