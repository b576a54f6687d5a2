// Three simulated engines, one of them four times slower, behind the live gateway.
import { join } from 'node:path';
import { startSimEngine } from '../../libs/sim-engine/src';
import { summarize } from '../../libs/simulator/src';
import { runTurnout, Sandbox, startService } from '../support';
import { runBenchmark } from './harness';

const POLICIES = ['least_wait', 'cache_aware', 'least_load'];
const REPEATS = Number(process.env.REPEATS ?? 3);
const SPEEDUPS = [2, 2, 0.5];
const SYNTH = ['--plays', 24, '--turns', 12, '--max-context-tokens', 32_000];
const LOAD = ['--lanes', 8, '--output-scale', 0.02, '--max-gap-secs', 0.1];

async function turnout(...args) {
  const { status, stdout, stderr } = await runTurnout(args);
  if (status !== 0) throw new Error(stderr);
  return stdout;
}

async function measure(outer: Sandbox, trace: string, policy: string) {
  const sandbox = new Sandbox();
  outer.defer(() => sandbox.close());
  const engines = await Promise.all(SPEEDUPS.map((speedup) => startSimEngine({ port: 0, model: 'm', speedup })));
  for (const engine of engines) sandbox.defer(() => engine.close());
  const gateway = await startService(sandbox, 'serve', [
    '--policy',
    policy,
    '--worker-urls',
    ...engines.map(({ url }) => url),
  ]);
  await gateway.ready(engines.length);
  const report = JSON.parse(await turnout('replay', trace, '--target', gateway.url, ...LOAD, '--format', 'json'));
  const slowId = (await gateway.workers()).find(({ url }) => url === engines.at(-1).url).id;
  const onSlow = report.requests_per_worker[report.live.worker_ids.indexOf(slowId)] ?? 0;
  await sandbox.close();
  const result = {
    'mean TTFT ms': report.mean_ttft_ms,
    'p95 TTFT ms': report.p95_ttft_ms,
    'reuse %': 100 * report.prefix_cache_reused_ratio,
    '% on the slow one': (100 * onSlow) / report.num_requests,
  };
  console.error(
    policy,
    report.num_requests,
    'requests in',
    Math.round(report.duration_ms),
    'ms',
    JSON.stringify(result),
  );
  return result;
}

runBenchmark(async (sandbox) => {
  const runs = Object.fromEntries(POLICIES.map((policy) => [policy, []]));
  for (let seed = 0; seed < REPEATS; seed++) {
    const trace = join(sandbox.dir(), 'agents.jsonl');
    await turnout('trace', 'synth', ...SYNTH, '--seed', seed, '--output', trace);
    for (const policy of POLICIES) runs[policy].push(await measure(sandbox, trace, policy));
  }
  const spread = (results, name) => {
    const { mean, min, max } = summarize(results.map((result) => result[name]));
    return [name, `${mean.toFixed(0)} (${min.toFixed(0)} to ${max.toFixed(0)})`];
  };
  const rowOf = (results) => Object.fromEntries(Object.keys(results[0]).map((name) => spread(results, name)));
  console.table(Object.fromEntries(POLICIES.map((policy) => [policy, rowOf(runs[policy])])));
});
