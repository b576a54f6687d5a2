import type { Exchange } from '../client';
import type { EngineCall } from '../installation';
import type { Member } from '../member';
import { BUDGETS, LEASE_SECS } from '../settings';

/** The gateway admits by its estimate of a prompt's tokens, and the engines report their own count. */
const ESTIMATE_ALLOWANCE = 1.1;

type Admitted = EngineCall & { exchange: Exchange };

/** When an ingress kept budgets by itself, as its log tells. */
function redisOutagesOf({ launch, lives }: Member): { fromMs: number; toMs: number }[] {
  if (!launch.args.includes('local')) return [];
  const outages = [];
  // The first line of a new life ends an outage that the last one died in.
  const pattern = /^\{.*"msg":"(Redis is down|Redis is back|serving metrics).*\}$/gm;
  for (const [line, news] of lives.flatMap(({ stderr }) => [...stderr.matchAll(pattern)])) {
    const [atMs, last] = [Date.parse(JSON.parse(line).time), outages.at(-1)];
    if (news === 'Redis is down') outages.push({ fromMs: atMs, toMs: Infinity });
    else if (last?.toMs === Infinity) last.toMs = atMs;
  }
  return outages;
}

/**
 * The calls that surely held a reservation in Redis: those whose reply a client got. An abandoned call can run on
 * behind a frozen adapter after its reservation has rightly gone back.
 */
function admittedCalls(exchanges: Exchange[], calls: EngineCall[]): Admitted[] {
  const byReply = new Map(exchanges.filter(({ ending }) => ending === 'whole').map((each) => [each.replyId, each]));
  const ingresses = new Set(exchanges.map(({ ingress }) => ingress));
  const outages = new Map([...ingresses].map((ingress) => [ingress, redisOutagesOf(ingress)]));
  return calls
    .map((call) => ({ ...call, exchange: byReply.get(call.id) }))
    .filter(({ exchange, startMs }) => {
      const during = ({ fromMs, toMs }) => fromMs <= startMs && exchange.sentMs <= toMs;
      return exchange && !outages.get(exchange.ingress).some(during);
    })
    .sort((a, b) => a.startMs - b.startMs);
}

function mostAtOnce(calls: Admitted[]): number {
  // The slot of an ingress that stands still for a lease goes to another.
  const heldUntilMs = ({ endMs, exchange }: Admitted) => Math.min(endMs, exchange.sentMs + LEASE_SECS * 1000);
  const runningAt = (atMs: number) => calls.filter((call) => call.startMs <= atMs && atMs < heldUntilMs(call)).length;
  return Math.max(0, ...calls.map(({ startMs }) => runningAt(startMs)));
}

/** The most that was ever used of a bucket, full at `fromMs`, and of its refill since. */
function highestShare(calls: Admitted[], fromMs: number, perMinute: number, sizeOf: (call: Admitted) => number) {
  let used = 0;
  const shares = calls.map((call) => (used += sizeOf(call)) / (perMinute * (1 + (call.startMs - fromMs) / 60_000)));
  return Math.max(0, ...shares);
}

/** The highest use of each budget that the engines saw, where 1 is all of it. */
export function budgetUse(exchanges: Exchange[], calls: EngineCall[]) {
  const admitted = admittedCalls(exchanges, calls);
  const of = (kind: string) => admitted.filter(({ exchange }) => exchange.kind === kind);
  const fromMs = exchanges[0].sentMs;
  return {
    slots: mostAtOnce(of('slots')) / BUDGETS.slots,
    requests: highestShare(of('requests'), fromMs, BUDGETS.requestsPerMinute, () => 1),
    tokens: highestShare(of('tokens'), fromMs, BUDGETS.tokensPerMinute, ({ tokens }) => tokens),
  };
}

/** A budget that admits nothing is never exceeded. */
export function checkBudgetsUsed(use: ReturnType<typeof budgetUse>): string[] {
  return Object.keys(use).flatMap((budget) => (use[budget] > 0 ? [] : `the budget of ${budget} admits nothing`));
}

/** While Redis is up, reservations never exceed a budget. */
export function checkBudgets(use: ReturnType<typeof budgetUse>): string[] {
  return Object.entries(use)
    .filter(([budget, share]) => share > (budget === 'tokens' ? ESTIMATE_ALLOWANCE : 1))
    .map(([budget, share]) => `engines saw ${Math.round(share * 100)}% of the budget of ${budget}`);
}
