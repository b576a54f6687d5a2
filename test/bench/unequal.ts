// Three simulated engines, one four times slower, behind the live gateway under each policy.
import Table from 'cli-table3';
import { createHash } from 'node:crypto';
import { runScript, type Sandbox, sleep, startService, TURNOUT_BIN } from '../support';

const POLICIES = ['least_wait', 'cache_aware', 'least_load'];
const SPEEDUPS = [4, 4, 1];
const CONVERSATIONS = 120;
const START_EVERY_MS = 150;
const TURNS = 4;
const THINK_MS = 100;

const text = (seed: string, chars: number) =>
  createHash('shake256', { outputLength: chars / 2 })
    .update(seed)
    .digest('hex');

async function converse(gateway, index: number): Promise<{ ttftMs: number; worker: string }[]> {
  await sleep(index * START_EVERY_MS);
  const messages = [{ role: 'system', content: text(`system ${index}`, 16_000 + (index % 5) * 8000) }];
  const turns = [];
  for (let turn = 0; turn < TURNS; turn++) {
    messages.push({ role: 'user', content: text(`${index} ${turn}`, 4000) });
    const sentAtMs = performance.now();
    // The gateway sends its headers with the first event.
    const reply = await gateway.chat({ model: 'sim', messages, stream: true, max_tokens: 32 });
    turns.push({ ttftMs: performance.now() - sentAtMs, worker: reply.headers.get('x-turnout-worker') });
    if (!(await reply.text()).includes('[DONE]')) throw new Error(`a request failed with ${reply.status}`);
    messages.push({ role: 'assistant', content: 'Done.' });
    await sleep(THINK_MS);
  }
  return turns;
}

async function measure(sandbox: Sandbox, policy: string) {
  const urls = await Promise.all(
    SPEEDUPS.map(async (speedup) => {
      const engine = sandbox.spawn(process.execPath, [TURNOUT_BIN, 'sim-engine', '--port', 0, '--speedup', speedup]);
      return (await engine.waitForOutput(/http:\/\/[\d.]+:\d+/))[0];
    }),
  );
  const gateway = await (await startService(sandbox, 'serve', ['--worker-urls', ...urls, '--policy', policy])).ready(3);
  const slowId = (await gateway.workers()).find(({ url }) => url === urls[2]).id;
  const turns = (
    await Promise.all(Array.from({ length: CONVERSATIONS }, (_, index) => converse(gateway, index)))
  ).flat();
  await sandbox.close();
  const times = turns.map(({ ttftMs }) => ttftMs).sort((a, b) => a - b);
  const meanMs = times.reduce((sum, ms) => sum + ms) / times.length;
  const slowShare = turns.filter(({ worker }) => worker === slowId).length / turns.length;
  return [
    policy,
    meanMs.toFixed(),
    times[Math.round(0.95 * (times.length - 1))].toFixed(),
    `${(100 * slowShare).toFixed()}%`,
  ];
}

runScript(async (sandbox) => {
  const head = ['policy', 'mean TTFT ms', 'p95 TTFT ms', "slow engine's share"];
  const table = new Table({ head, style: { head: [], border: [], compact: true } });
  for (const policy of POLICIES) table.push(await measure(sandbox, policy));
  console.log(table.toString());
});
