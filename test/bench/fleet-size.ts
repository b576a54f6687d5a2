// What a larger fleet costs: a routing decision, a whole request, and standing idle.
import { Router, routingSettings } from '@turnout/routing';
import Table from 'cli-table3';
import { Command } from 'commander';
import { eventually, runScript, type Sandbox, sleep, startSplitGateway } from '../support';
import * as harness from './harness';

const SCENARIOS: harness.Scenario[] = ['small', 'growing'];
const DECISIONS = 20_000;
const IN_FLIGHT = 32;
const START_TIMEOUT_MS = 180_000;

const { workers, secs, rounds, idleSecs } = new Command('npm run bench:fleet --')
  .option('--workers <n...>', 'fleet sizes', ['10', '100', '1000'])
  .option('--secs <n>', 'length of each run, and of the warm-up', Number, 3)
  .option('--rounds <n>', 'runs of each; the median counts', Number, 3)
  .option('--idle-secs <n>', 'how long idle CPU is watched', Number, 10)
  .parse()
  .opts();

/** The default policy alone, over turns of 2,000 conversations that share a system prompt. */
function decisionUs(workerCount: number): number {
  const router = new Router(routingSettings(), { nowMs: () => performance.now(), random: Math.random });
  const ids = Array.from({ length: workerCount }, (_, index) => `w${index}`);
  for (const id of ids) router.setWorker({ id, url: id });
  const pool = router.pool(ids);
  const requests = Array.from({ length: DECISIONS }, (_, index) => {
    const [conversation, turn] = [index % 2000, Math.floor(index / 2000)];
    const blocks = Int32Array.from({ length: 700 + 10 * turn }, (_, at) =>
      at < 200 ? at : (conversation + 1) * 1024 + at,
    );
    return { blocks, tokensPerBlock: 64, inputTokens: 64 * blocks.length };
  });
  const running = [];
  const before = process.cpuUsage();
  requests.forEach((request, index) => {
    running[index % IN_FLIGHT]?.finish({ served: true });
    running[index % IN_FLIGHT] = router.route(request, pool);
  });
  const { user, system } = process.cpuUsage(before);
  return (user + system) / DECISIONS;
}

async function requestUs(target: harness.Target, scenario: harness.Scenario): Promise<number> {
  const costs = [];
  for (let round = 0; round <= rounds; round++) {
    const { cpuUsPerRequest, errors } = await harness.measure(target, scenario, secs, IN_FLIGHT);
    if (errors > 0) throw new Error(`${errors} requests failed`);
    if (cpuUsPerRequest === Infinity) throw new Error('no request was answered; is the machine busy?');
    if (round > 0) costs.push(cpuUsPerRequest);
  }
  return costs.sort((a, b) => a - b)[rounds >> 1];
}

async function measureFleet(sandbox: Sandbox, workerCount: number) {
  const engineUrl = await harness.startBenchEngine(sandbox);
  const urls = Array.from({ length: workerCount }, (_, index) => `${engineUrl}/${index}`);
  const { nats, ingress, discovery, adapter } = await startSplitGateway(sandbox, ['--worker-urls', ...urls]);
  await eventually(() => ingress.ready(workerCount), START_TIMEOUT_MS);
  const target = { url: ingress.url, pids: [nats, ingress, discovery, adapter].map(({ program }) => program.pid) };
  // Lets the first probes, and the writes that they cause, die down.
  await sleep(6_000);
  const beforeUs = harness.cpuUs(target.pids);
  await sleep(idleSecs * 1000);
  const idleShare = (harness.cpuUs(target.pids) - beforeUs) / (idleSecs * 1e6);
  const idleBytes = harness.residentBytes(target.pids);
  const costsUs = [];
  for (const scenario of SCENARIOS) costsUs.push(await requestUs(target, scenario));
  return { idleShare, idleBytes, costsUs };
}

runScript(async (sandbox) => {
  const costHeads = SCENARIOS.map((scenario) => `${harness.SCENARIOS[scenario]}, µs`);
  const head = ['workers', 'decision, µs', 'idle, % of a core', 'idle RSS, MiB', ...costHeads];
  const table = new Table({ head, style: { head: [], border: [], compact: true } });
  let smallest: number[];
  decisionUs(10);
  for (const workerCount of workers.map(Number)) {
    const { idleShare, idleBytes, costsUs } = await measureFleet(sandbox, workerCount);
    await sandbox.close();
    console.error(`${workerCount} workers: ${costsUs.map(Math.round).join(' and ')} µs a request`);
    smallest ??= costsUs;
    const costs = costsUs.map((us, index) => `${us.toFixed()} (×${(us / smallest[index]).toFixed(2)})`);
    const idle = [(100 * idleShare).toFixed(1), (idleBytes / 2 ** 20).toFixed()];
    table.push([workerCount, decisionUs(workerCount).toFixed(1), ...idle, ...costs]);
  }
  console.log(table.toString());
});
