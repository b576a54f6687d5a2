// What admission costs a request, and how closely three replicas keep to a budget and to fairness.
import { Command } from 'commander';
import { Redis } from 'ioredis';
import { configFile, runScript, type Sandbox, sleep, startRedis, startScriptedEngine } from '../support';
import { answerInFull, chatAs, inParallel, PROMPT_TOKENS, startLimitedFleet } from '../support/limited-fleet';
import * as harness from './harness';

const AMPLE = { tokens_per_minute: 1e12, requests_per_minute: 1e9, max_concurrent: 10_000 };
const TOKENS_PER_MINUTE = 600_000;
const REQUEST_TOKENS = 1000;
const SERVICE_MS = 200;
const SLOTS = 4;

const { parts, secs, rounds } = new Command('npm run bench:admission --')
  .option('--parts <name...>', 'which to run', ['cost', 'fairness', 'budget'])
  .option('--secs <n>', 'length of each CPU run, and of the warm-up', Number, 2)
  .option('--rounds <n>', 'CPU runs of each; the median counts', Number, 7)
  .parse()
  .opts();

const quantile = (values: number[], share: number) =>
  values.toSorted((a, b) => a - b)[Math.floor(share * values.length)];

async function measureCost(sandbox: Sandbox) {
  const [engineUrl, redis] = [await harness.startBenchEngine(sandbox), await startRedis(sandbox)];
  const limits = ['tenant', 'model', 'worker'].map((per) => ({ per, ...AMPLE }));
  const targets = new Map<string, harness.Target>();
  for (const [name, settings] of Object.entries({
    none: {},
    memory: { limits },
    redis: { limits, redis: redis.url },
  })) {
    const workers = ['a', 'b'].map((path) => ({ url: `${engineUrl}/${path}` }));
    const file = configFile(sandbox, { workers, tenants: [{ id: 'acme', api_key: 'key-acme' }], ...settings });
    const target = await harness.startInProcess(sandbox, ['--config', file], workers.length);
    if (name === 'redis') target.pids.push(redis.program.pid);
    targets.set(name, { ...target, headers: { authorization: 'Bearer key-acme' } });
  }

  const runs = new Map([...targets.keys()].map((name) => [name, [] as number[]]));
  // Rounds alternate, so that a drift of the machine touches all alike. The first two warm up.
  for (let round = -2; round < rounds; round++) {
    for (const [name, target] of targets) {
      const { cpuUsPerRequest, errors } = await harness.measure(target, 'small', secs);
      if (errors > 0) throw new Error(`${name}: ${errors} requests failed`);
      if (round >= 0) runs.get(name).push(cpuUsPerRequest);
    }
  }
  for (const [name, cpuUs] of runs) {
    const extra = 100 * (quantile(cpuUs, 0.5) / quantile(runs.get('none'), 0.5) - 1);
    const range = `${Math.min(...cpuUs).toFixed()} to ${Math.max(...cpuUs).toFixed()}`;
    console.log(`${name}: ${quantile(cpuUs, 0.5).toFixed()} CPU µs a request (${range}), +${extra.toFixed(1)}%`);
  }
  await countRoundTrips(redis.url, targets.get('redis'));
}

async function countRoundTrips(redisUrl: string, target: harness.Target, requests = 1000) {
  await sleep(500);
  const client = new Redis(redisUrl);
  const monitor = await client.monitor();
  let [forRequests, forLease] = [0, 0];
  monitor.on('monitor', (_time, [, , keyCount], source) => {
    // A lease renewal is the one script that names no budget.
    if (source !== 'lua') void (keyCount === '2' ? forLease++ : forRequests++);
  });
  await inParallel(requests, 8, () => chatAs(target, 'acme'));
  await sleep(500);
  console.log(`Redis round trips: ${forRequests / requests} a request, and ${forLease} lease renewals in all`);
  monitor.disconnect();
  client.disconnect();
}

async function onReplicas(sandbox: Sandbox, measure) {
  const engine = await startScriptedEngine(sandbox, { models: ['m', 'scarce'] });
  const { ingresses } = await startLimitedFleet(sandbox, ['greedy', 'flood', 'quiet'], {
    workers: [{ url: engine.url }],
    limits: [
      { per: 'tenant', match: 'greedy', tokens_per_minute: TOKENS_PER_MINUTE },
      { per: 'model', match: 'scarce', max_concurrent: SLOTS },
    ],
  });
  let sent = 0;
  const send = (tenant: string, fields: object) =>
    chatAs(ingresses[sent++ % 3], tenant, { max_tokens: REQUEST_TOKENS - PROMPT_TOKENS, ...fields });
  await measure(engine, send);
}

async function measureFairness(engine, send, samples = 60) {
  const waitsMs = { flood: [], quiet: [] };
  engine.onPost = async (call) => {
    waitsMs[call.body.user].push(performance.now() - call.body.sentAtMs);
    await sleep(SERVICE_MS);
    answerInFull(call);
  };
  const timed = (tenant: string) => send(tenant, { model: 'scarce', sentAtMs: performance.now() });
  let quietIsDone = false;
  const flood = Array.from({ length: 15 * SLOTS }, async () => {
    while (!quietIsDone) await timed('flood');
  });
  await sleep(1000);
  // The gaps vary, so that arrivals do not fall into step with the flood's completions.
  for (let at = 0; at < samples; at++) await sleep((at * 37) % SERVICE_MS).then(() => timed('quiet'));
  quietIsDone = true;
  await Promise.all(flood);
  if (waitsMs.quiet.length < samples) throw new Error("some of the quiet tenant's requests were refused");
  const [quiet, flooding] = [waitsMs.quiet, waitsMs.flood].map((waits) => quantile(waits, 0.95).toFixed());
  console.log(`p95 wait at ${SERVICE_MS} ms a request: quiet tenant ${quiet} ms, flooding tenant ${flooding} ms`);
}

async function measureBudget(engine, send, durationMs = 20_000) {
  const allowed = (elapsedMs: number) => (TOKENS_PER_MINUTE * (1 + elapsedMs / 60_000)) / REQUEST_TOKENS;
  engine.onPost = answerInFull;
  const startMs = performance.now();
  let offered = 0;
  for (let elapsedMs = 0; elapsedMs < durationMs; elapsedMs = performance.now() - startMs) {
    const due = Math.min(50, (10 * allowed(durationMs) * elapsedMs) / durationMs - offered);
    for (let at = 0; at < due; at++, offered++) void send('greedy', {});
    await sleep(10);
  }
  const [admitted, most] = [engine.requests.length, allowed(performance.now() - startMs)];
  const share = ((100 * admitted) / most).toFixed(1);
  console.log(`offered ${offered} requests, the bucket allows ${Math.floor(most)}, admitted ${admitted} (${share}%)`);
}

runScript(async (sandbox) => {
  for (const part of parts) {
    if (part === 'cost') await measureCost(sandbox);
    else await onReplicas(sandbox, { fairness: measureFairness, budget: measureBudget }[part]);
    await sandbox.close();
  }
});
