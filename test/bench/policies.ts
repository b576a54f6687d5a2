// Every routing policy on the public traces, in virtual time: the figures are the same on any machine.
import { POLICY_NAMES } from '@turnout/routing';
import { simulate, simulationSettings } from '@turnout/simulator';
import { loadTrace } from '@turnout/traces';
import Table from 'cli-table3';

import { CONVERSATION, publicTrace, SYNTHETIC } from './public-traces';

const MOONCAKE = { workers: 8, blocks: 2048, speedup: 4 };
const WORKLOADS = [
  [CONVERSATION, MOONCAKE],
  [SYNTHETIC, MOONCAKE],
  ['weka', { workers: 8, blocks: 16_384, copies: 16 }],
] as const;

const ONE_INGRESS = { token_estimate_error: 0.3, streamed_share: 0.5, hide_cache_size: true };
const CONDITIONS = [
  ['exact', {}, POLICY_NAMES],
  ['live, 1 ingress', ONE_INGRESS, POLICY_NAMES.slice(0, 3)],
  ['live, 3 ingresses', { ...ONE_INGRESS, ingress_replicas: 3 }, POLICY_NAMES.slice(0, 3)],
] as const;

function targets({ least_wait: ours, cache_aware, lmetric }, pooled) {
  const ratio = (field, ...others) => ours[field] / Math.min(...others.map((other) => other[field]));
  const atMost = (name, value, limit) => `${name} ${value.toFixed(3)} ${value <= limit ? '<=' : 'MISSES'} ${limit}`;
  const everywhere = [
    atMost('mean TTFT / best baseline', ratio('mean_ttft_ms', cache_aware, lmetric), 1),
    atMost('mean end-to-end / best baseline', ratio('mean_e2e_latency_ms', cache_aware, lmetric), 1),
  ];
  if (!pooled) return everywhere;
  const hits = ratio('first_admission_prefix_cache_reused_ratio', pooled);
  return [
    ...everywhere,
    atMost('mean TTFT / cache_aware', ratio('mean_ttft_ms', cache_aware), 0.75),
    atMost('p99 TTFT / cache_aware', ratio('p99_ttft_ms', cache_aware), 1),
    `hits / pooled cache ${hits.toFixed(3)} ${hits >= 0.9 ? '>=' : 'MISSES'} 0.9`,
  ];
}

function cells(report) {
  const times = [report.mean_ttft_ms, report.p99_ttft_ms, report.mean_e2e_latency_ms].map(Math.round);
  return [...times, `${(100 * report.first_admission_prefix_cache_reused_ratio).toFixed(1)}%`];
}

async function main() {
  for (const [name, load] of WORKLOADS) {
    const graph = await loadTrace([publicTrace(name)]);
    const run = (settings) => simulate(graph, simulationSettings({ ...load, ...settings })).report;
    // One request at a time: no policy with this hit rate can be faster.
    const pooled = load === MOONCAKE && run({ workers: 1, blocks: load.workers * load.blocks, concurrency: 1 });
    const table = new Table({
      head: ['router', 'policy', 'mean TTFT ms', 'p99 TTFT ms', 'mean end-to-end ms', 'hits'],
      style: { head: [], border: [], compact: true },
    });
    const verdicts = [];
    for (const [condition, handicaps, policies] of CONDITIONS) {
      const reports = Object.fromEntries(policies.map((policy) => [policy, run({ ...handicaps, policy })]));
      for (const policy of policies) table.push([condition, policy, ...cells(reports[policy])]);
      verdicts.push(`least_wait, ${condition}:`, ...targets(reports, pooled).map((line) => `  ${line}`));
    }
    if (pooled) table.push(['none', 'pooled cache, no queue', ...cells(pooled)]);
    console.log([`\n${name} ${JSON.stringify(load)}`, table.toString(), ...verdicts].join('\n'));
  }
}

void main();
