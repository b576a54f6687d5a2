import { REPOSITORY_ROOT, type Sandbox } from '@turnout/test-support';
import { Option } from 'commander';
import { cpSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { CheckName } from './round';

export interface Plant {
  /** The check that must notice. */
  check: CheckName | 'soak';
  edits: [find: RegExp, put: string][];
}

/** Bugs to put into a copy of the built product, to show that the checks can fail. */
export const PLANTS: Record<string, Plant> = {
  'unheard-failure': { check: 'endings', edits: [[/(tellListener\(\w+\) \{)\s+this\.listener.*/, '$1']] },
  'unnoticed-gap': {
    check: 'endings',
    // A real loss seldom falls inside a reply that then goes on, so this loses batches of its own.
    edits: [[/(const inOrder\d*) = batch.*/, '$1 = true; if (batch.sequence % 100 === 99) return;']],
  },
  'joined-streams': { check: 'isolation', edits: [[/ && frames\[index - 1\]\.streamKey === [^;]+/, '']] },
  'unfenced-claim': {
    check: 'one-reply',
    edits: [
      [/if isClaimed\(entry\) and entry\.token ~= args\.token then return \{ 'busy' \} end/, ''],
      [/(function isHolder\(entry\) return entry) and .*/, '$1 end'],
    ],
  },
  'unstored-pause': { check: 'pauses-kept', edits: [[/(!mayRetry\d*\(\)\)) throw \w+/, '$1 return {}']] },
  'extra-slot': { check: 'budgets', edits: [[/b\.slots < l\.slots/, 'b.slots <= l.slots']] },
  'fast-refill': { check: 'budgets', edits: [[/used - elapsed \* bucket\.refillPerMs/, '$& * 10']] },
  'stale-settings': {
    check: 'sweeps',
    edits: [
      [/this\.thread\.run\(job, host\)/, 'this.thread.run({ ...job, settings: (this.first ??= job).settings }, host)'],
    ],
  },
  'dropped-settlement': { check: 'counters', edits: [[/this\.unconfirmed\.push\(\.\.\.settlements\)/, 'undefined']] },
  'no-redial': { check: 'recovery', edits: [[/retryStrategy: \(\) => RECONNECT_MS\d*/, 'retryStrategy: () => null']] },
  'unhandled-outage': { check: 'processes', edits: [[/(this\.renew\(\)\))\.catch\(.*?this\.failed\(\w+\)\)/, '$1']] },
  'long-base': {
    check: 'endings',
    edits: [[/shared \+= (common\d*);/, 'shared += $1 + (span - $1 > 20 ? 9 : 0);']],
  },
  'kept-key': { check: 'keys', edits: [[/this\.keys\.delete\(digest\w*\)/, 'undefined']] },
  'twice-billed': {
    check: 'ledger',
    edits: [[/withPostings\(sheet, stream\d*, own\)/, 'withPostings(sheet, String(Math.random()), own)']],
  },
  'unreviewed-line': { check: 'holds', edits: [[/this\.cancelReview = this\.clock\.after\(/, 'void (']] },
  'hasty-expiry': { check: 'responses', edits: [[/ttl_secs \* 1e3,/, 'ttl_secs,']] },
  'unheard-eviction': {
    check: 'caches',
    edits: [[/this\.counts\.remove\(block\d*\.keys, tier, "gone"\)/, 'undefined']],
  },
  'kept-streams': {
    check: 'soak',
    edits: [[/this\.streams\.delete\(streamKey\)/, '(this.kept ??= []).push(this.streams.get(streamKey)), $&']],
  },
};

export function plantOption(): Option {
  return new Option('--plant <bugs...>', 'put bugs into a copy of the product').choices(Object.keys(PLANTS));
}

/** Copies the built product, with the bugs that are named, and returns the copy's command. */
export function copyProduct(sandbox: Sandbox, plantNames: string[] = []): string {
  const dir = sandbox.dir();
  cpSync(join(REPOSITORY_ROOT, 'dist'), dir, { recursive: true });
  symlinkSync(join(REPOSITORY_ROOT, 'node_modules'), join(dir, 'node_modules'));
  const bundles = readdirSync(dir).flatMap((name) => (name.endsWith('.js') ? join(dir, name) : []));
  for (const [find, put] of plantNames.flatMap((name) => PLANTS[name].edits)) {
    const paths = bundles.filter((path) => find.test(readFileSync(path, 'utf8')));
    if (paths.length === 0) throw new Error(`the product no longer has ${find}; mend that plant`);
    for (const path of paths) writeFileSync(path, readFileSync(path, 'utf8').replace(find, put));
  }
  return join(dir, 'turnout.js');
}
