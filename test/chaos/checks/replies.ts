import type { Exchange } from '../client';

/** Those that tell a client to try again. */
const PASSING_CODES = [
  ...['rate_limit_exceeded', 'queue_full', 'queue_timeout', 'upstream_failed', 'upstream_timeout'],
  ...['no_available_workers', 'bus_unavailable', 'workflow_store_unavailable', 'limits_unavailable'],
];

export const describeExchange = ({ id, kind, ingress, sentMs, ending, status, detail }: Exchange) =>
  `${id} (${kind}, to ${ingress.name} at ${new Date(sentMs).toISOString()}) ${ending} ${status ?? ''} ${detail ?? ''}`;

function flawOf({ ending, detail, kind, wrongText, ingress, sentMs, endedMs }: Exchange): string | undefined {
  if (wrongText) return `is not the engine's answer: ${wrongText}`;
  if (ending === 'open') return 'never ended';
  if (ending === 'garbled') return 'is neither a whole reply nor an error';
  if (ending === 'cut' && !ingress.absences.some(({ fromMs, toMs }) => fromMs <= endedMs && sentMs <= toMs)) {
    return 'lost its connection to an ingress that was running';
  }
  if (ending !== 'error' || (kind === 'resume' && detail === 'workflow_already_resumed')) return undefined;
  if (!PASSING_CODES.includes(detail)) return 'got an error that no client would retry';
}

/** Every request ends, with its own reply whole or an explicit error. */
export function checkEndings(exchanges: Exchange[]): string[] {
  return exchanges.filter(flawOf).map((exchange) => `${describeExchange(exchange)} ${flawOf(exchange)}`);
}

/** No byte reaches the wrong client. */
export function checkIsolation(exchanges: Exchange[]): string[] {
  return exchanges
    .filter(({ foreignIds }) => foreignIds.length > 0)
    .map((exchange) => `${describeExchange(exchange)} holds words meant for ${exchange.foreignIds}`);
}
