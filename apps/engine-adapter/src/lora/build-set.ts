import { type LoraAdapter, type LoraSet, MAX_ADAPTERS_PER_WORKER, UNKNOWN_LORA_SET } from '@turnout/protocol';
import { isDeepStrictEqual } from 'node:util';
import type { ListedAdapter } from '../runtimes/runtime';

/** Something that was learnt of an engine's adapters, or decided about one. */
export type LoraNews =
  | {
      readonly kind: 'listed';
      readonly adapters: readonly ListedAdapter[];
      readonly warnings: string[];
      readonly at: string;
    }
  | { readonly kind: 'unsupported' }
  | { readonly kind: 'unanswered' }
  | {
      readonly kind: 'marked';
      readonly name: string;
      readonly status: LoraAdapter['status'];
      readonly sinceMs?: number;
      readonly error?: string;
    };

/** The one builder of every published set. Returns `previous` itself when the news changes nothing. */
export function buildLoraSet(previous: LoraSet | undefined, news: LoraNews): LoraSet {
  const base = previous ?? UNKNOWN_LORA_SET;
  // As it will be stored, without undefined members.
  const next = JSON.parse(JSON.stringify({ ...base, ...changesOf(base, news) })) as LoraSet;
  if (previous && isDeepStrictEqual(next, previous)) return previous;
  return { ...next, observed_at: news.kind === 'listed' ? news.at : next.observed_at, revision: base.revision + 1 };
}

function changesOf({ state, adapters }: LoraSet, news: LoraNews): Partial<LoraSet> {
  switch (news.kind) {
    case 'listed': {
      const listed = merge(adapters ?? [], news.adapters.slice(0, MAX_ADAPTERS_PER_WORKER));
      return { state: 'known', adapters: listed, warnings: listed.length > 0 ? news.warnings : [] };
    }
    case 'unsupported':
      return { state: 'unsupported', adapters: null, observed_at: null, warnings: [] };
    case 'unanswered':
      return { state: state === 'known' ? 'stale' : state };
    case 'marked': {
      const { name, status, sinceMs: retiring_since_ms, error } = news;
      return {
        adapters:
          adapters?.map((adapter) =>
            adapter.name === name ? { ...adapter, status, retiring_since_ms, error } : adapter,
          ) ?? null,
      };
    }
  }
}

/** An adapter that is still there keeps its status, and the id that we gave it if its engine gives none. */
function merge(before: readonly LoraAdapter[], listed: readonly ListedAdapter[]): LoraAdapter[] {
  const byName = new Map(before.map((adapter) => [adapter.name, adapter]));
  let nextId = Math.max(-1, ...before.map(({ id }) => id)) + 1;
  return listed.map((adapter) => {
    const namesake = byName.get(adapter.name);
    const same = namesake?.path === adapter.path ? namesake : undefined;
    return {
      id: adapter.id ?? same?.id ?? nextId++,
      scale: 1,
      task_name: '',
      prompt_prefix: '',
      ...adapter,
      status: same?.status ?? 'active',
      retiring_since_ms: same?.retiring_since_ms,
      error: same?.error,
    };
  });
}
