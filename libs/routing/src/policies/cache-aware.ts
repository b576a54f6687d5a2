import type { RoutingSettings } from '../settings';
import type { Worker } from '../worker';
import { anyOf, because, candidates, leastBusy, totalInFlight, type Choice } from './choice';

const MAX_HOLDERS_CONSIDERED = 8;

/** SMG's rule: follow the longest match if it is long enough and its holder is not overloaded. */
export function cacheAware(choice: Choice): Worker | undefined {
  const { request, history, settings, random } = choice;
  const workers = candidates(choice);
  if (memoryIsUneven(workers, settings)) return leastBusy(choice, 'uneven_memory');

  // SMG keeps a tree per model, so only this pool's workers count as holders.
  const match = history.match(request.blocks);
  const longest = choice.pool.workers.reduce((most, worker) => Math.max(most, match.blocksAt(worker.history)), 0);
  if (longest * request.tokensPerBlock <= settings.cache_threshold * request.inputTokens) {
    return leastBusy(choice, 'short_match');
  }

  const holders = workers
    .filter((worker) => match.blocksAt(worker.history) === longest)
    .slice(0, MAX_HOLDERS_CONSIDERED);
  const load = Math.min(...holders.map((worker) => worker.placed));
  const holder = anyOf(
    holders.filter((worker) => worker.placed === load),
    random,
  );
  if (!holder) return because(choice, 'holder_unavailable', workers[0]);

  const meanLoad = totalInFlight(workers) / workers.length;
  const overloaded =
    load > meanLoad * settings.balance_rel_threshold && load > meanLoad + settings.balance_abs_threshold;
  return overloaded ? leastBusy(choice, 'holder_overloaded') : because(choice, 'longest_match', holder);
}

function memoryIsUneven(workers: readonly Worker[], settings: RoutingSettings): boolean {
  let least = Infinity;
  let most = -Infinity;
  for (const { engine } of workers) {
    if (engine?.kvUsage === undefined) continue;
    least = Math.min(least, engine.kvUsage);
    most = Math.max(most, engine.kvUsage);
  }
  return most - least > settings.balance_token_usage_threshold || most > settings.overload_token_usage_threshold;
}
