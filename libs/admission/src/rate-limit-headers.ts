import type { Standing } from './standing';

export type HeaderStyle = 'openai' | 'anthropic';

const METERS = [
  ['tokens', 'tokensUsed'],
  ['requests', 'requestsUsed'],
] as const;

/** A duration as OpenAI writes it: `250ms`, `1.5s`, `6m0s`. */
function formatDuration(ms: number): string {
  if (ms > 0 && ms < 1000) return `${ms}ms`;
  const minutes = Math.floor(ms / 60_000);
  return `${minutes > 0 ? `${minutes}m` : ''}${(ms % 60_000) / 1000}s`;
}

/** For tokens and for requests, the configured budget with the least left. Reset is when it is full again. */
export function rateLimitHeaders(style: HeaderStyle, standings: readonly Standing[]): Record<string, string> {
  const headers: Record<string, string> = {};
  for (const [meter, usedField] of METERS) {
    let least = Infinity;
    for (const { budget, reading, atMs } of standings) {
      const bucket = budget.limits[meter];
      const used = reading[usedField];
      if (!bucket || budget.scope === 'upstream' || bucket.capacity - used >= least) continue;
      least = bucket.capacity - used;
      const remaining = String(Math.max(0, Math.floor(least)));
      const resetMs = Math.ceil(used / bucket.refillPerMs);
      if (style === 'openai') {
        headers[`x-ratelimit-limit-${meter}`] = String(bucket.capacity);
        headers[`x-ratelimit-remaining-${meter}`] = remaining;
        headers[`x-ratelimit-reset-${meter}`] = formatDuration(resetMs);
      } else {
        headers[`anthropic-ratelimit-${meter}-limit`] = String(bucket.capacity);
        headers[`anthropic-ratelimit-${meter}-remaining`] = remaining;
        headers[`anthropic-ratelimit-${meter}-reset`] = new Date(atMs + resetMs).toISOString();
      }
    }
  }
  return headers;
}
