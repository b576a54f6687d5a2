// Pause-and-resume cycles beside plain requests, on the same processes in the same run.
// Usage: workflows.ts [redis|memory|file] [seconds per measurement]
import { join } from 'node:path';
import { Pool } from 'undici';
import {
  configFile,
  QUESTION,
  resumeOf,
  runScript,
  type Sandbox,
  startRedis,
  startService,
  startSplitGateway,
  WEATHER_TOOL,
} from '../support';
import { cpuUs } from './harness';

const [backend = 'redis', secs = '5'] = process.argv.slice(2);
const CLIENTS = 32;
const ROUNDS = 3;
const WARM_UP_SECS = 12;

const median = (values: number[]) => values.toSorted((a, b) => a - b)[values.length >> 1];

async function startGateway(sandbox: Sandbox) {
  const engine = sandbox.spawn(process.execPath, [join(__dirname, 'workflow-engine.mjs')]);
  const redis = backend === 'redis' ? await startRedis(sandbox) : undefined;
  const config = configFile(sandbox, {
    workers: [{ url: (await engine.waitForOutput(/(http:\S+)\n/))[1] }],
    workflows: { cycle: { roles: [{ name: 'worker', models: ['caller'] }], final: { model: 'writer' } } },
    workflow_state: { backend, max_total_bytes: 2 ** 30 },
    server: { max_concurrent_per_program: CLIENTS },
    redis: redis?.url,
  });
  const { nats, ingress, discovery, adapter, args } = await startSplitGateway(sandbox, ['--config', config]);
  const state = await startService(sandbox, 'workflow-state', args);
  await ingress.ready();
  const parts = Object.entries({ ingress, adapter, state, discovery, nats, ...(redis && { redis }) });
  return { url: ingress.url, pids: Object.fromEntries(parts.map(([name, { program }]) => [name, program.pid])) };
}

async function measure(pids: Record<string, number>, job: () => Promise<void>, clients: number, durationSecs: number) {
  const cpuNowUs = () => Object.values(pids).map((pid) => cpuUs([pid]));
  const [cpuBeforeUs, startMs, latenciesMs] = [cpuNowUs(), performance.now(), []];
  const client = async () => {
    for (let atMs = startMs; atMs < startMs + durationSecs * 1000; atMs = performance.now()) {
      await job();
      latenciesMs.push(performance.now() - atMs);
    }
  };
  await Promise.all(Array.from({ length: clients }, client));
  const eachUs = cpuNowUs().map((us, index) => (us - cpuBeforeUs[index]) / latenciesMs.length);
  return {
    perSec: latenciesMs.length / ((performance.now() - startMs) / 1000),
    p50Ms: median(latenciesMs),
    cpuUs: eachUs.reduce((sum, us) => sum + us),
    eachUs,
  };
}

runScript(async (sandbox) => {
  const { url, pids } = await startGateway(sandbox);
  const pool = new Pool(url);
  sandbox.defer(() => pool.close());
  const chat = async (request: object, finishReason: string) => {
    const headers = { 'content-type': 'application/json' };
    const { body } = await pool.request({
      method: 'POST',
      path: '/v1/chat/completions',
      headers,
      body: JSON.stringify(request),
    });
    const reply = (await body.json()) as { choices?: { finish_reason: string }[] };
    if (reply.choices?.[0].finish_reason !== finishReason) throw new Error(JSON.stringify(reply));
    return reply;
  };
  const ask = (model: string) => ({ model, messages: [QUESTION], tools: [WEATHER_TOOL] });
  const jobs = {
    plain: async () => void (await chat(ask('writer'), 'stop')),
    cycle: async () => void (await chat(resumeOf(await chat(ask('cycle'), 'tool_calls')), 'stop')),
  };

  for (const job of Object.values(jobs)) await measure(pids, job, CLIENTS, WARM_UP_SECS);
  const rounds = { plain: [], cycle: [] };
  for (let round = 0; round < ROUNDS; round++) {
    for (const [name, job] of Object.entries(jobs)) rounds[name].push(await measure(pids, job, CLIENTS, Number(secs)));
  }
  const rows = {};
  for (const [name, job] of Object.entries(jobs)) {
    const typical = (read) => Math.round(median(rounds[name].map(read)));
    rows[name] = {
      'per second': typical(({ perSec }) => perSec),
      'p50 ms, alone': Number((await measure(pids, job, 1, 2)).p50Ms.toFixed(2)),
      'CPU µs': typical(({ cpuUs }) => cpuUs),
      ...Object.fromEntries(Object.keys(pids).map((part, index) => [part, typical(({ eachUs }) => eachUs[index])])),
    };
  }
  console.table(rows);
  const ratios = rounds.cycle.map((cycle, round) => cycle.cpuUs / rounds.plain[round].cpuUs);
  const addedMs = rows['cycle']['p50 ms, alone'] - 3 * rows['plain']['p50 ms, alone'];
  console.log(`A cycle on the ${backend} store costs the CPU of ${median(ratios).toFixed(1)} plain requests`);
  console.log(`(by round: ${ratios.map((ratio) => ratio.toFixed(1)).join(', ')}).`);
  console.log(`It takes ${addedMs.toFixed(2)} ms longer than its three engine calls would as plain requests.`);
});
