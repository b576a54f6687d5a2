/** When the caller gives up, by its own clock, in milliseconds since 1970. */
export const DEADLINE_HEADER = 'turnout-deadline';
const TICK_MS = 500;
const STALL_MS = 1500;

/** Tells the calls that were given up while this process stood still. At other times clocks need not agree. */
export class LateCalls {
  private tickedAtMs = performance.now();
  private thawedAtMs = -Infinity;
  private readonly timer = setInterval(() => this.tick(), TICK_MS).unref();

  isLate(deadlineMs: number): boolean {
    this.tick();
    return this.tickedAtMs - this.thawedAtMs < STALL_MS && deadlineMs < Date.now();
  }

  close(): void {
    clearInterval(this.timer);
  }

  private tick(): void {
    const nowMs = performance.now();
    if (nowMs - this.tickedAtMs > STALL_MS) this.thawedAtMs = nowMs;
    this.tickedAtMs = nowMs;
  }
}
