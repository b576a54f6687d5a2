// What one routing decision costs, with the index update and the settling of the request.
import { Router, routingSettings } from '@turnout/routing';
import Table from 'cli-table3';

const SYSTEM_BLOCKS = 200;
const FIRST_TURN_BLOCKS = 700;
const BLOCKS_PER_TURN = 10;
const TURNS = 21;
const CONVERSATIONS = 2000;
const IN_FLIGHT_PER_WORKER = 1;

/** On average 800 blocks, which is 200 KB: a shared system prompt, a history, and a partial last block. */
function turnOf(conversation: number, turn: number) {
  const blocks = new Int32Array(FIRST_TURN_BLOCKS + turn * BLOCKS_PER_TURN);
  for (let index = 0; index < blocks.length; index++) {
    blocks[index] = index < SYSTEM_BLOCKS ? index : (conversation + 1) * 1024 + index;
  }
  blocks[blocks.length - 1] *= -1;
  return { blocks, tokensPerBlock: 64, inputTokens: blocks.length * 64 };
}

function microsecondsPerRequest(policy, workers: number) {
  const router = new Router(routingSettings({ policy }), { nowMs: () => performance.now(), random: Math.random });
  const ids = Array.from({ length: workers }, (_, index) => `worker-${index}`);
  for (const id of ids) router.setWorker({ id, url: `http://${id}`, cacheTokens: 1e9 });
  const pool = router.pool(ids);
  const ready = new Set(ids);
  const running = new Array(workers * IN_FLIGHT_PER_WORKER);
  let cpuUs = 0;
  let routed = 0;
  for (let turn = 0; turn < TURNS; turn++) {
    const requests = Array.from({ length: CONVERSATIONS }, (_, conversation) => turnOf(conversation, turn));
    const before = process.cpuUsage();
    for (const request of requests) {
      const slot = routed++ % running.length;
      running[slot]?.finish({ served: true });
      running[slot] = router.route(request, pool, (id) => ready.has(id));
      running[slot].firstToken();
    }
    const { user, system } = process.cpuUsage(before);
    cpuUs += user + system;
  }
  return (cpuUs / routed).toFixed(1);
}

const FLEETS = [2, 100, 1000];
const table = new Table({
  head: ['CPU µs per request', ...FLEETS.map((workers) => `${workers} workers`)],
  style: { head: [], border: [], compact: true },
});
microsecondsPerRequest('least_wait', 10);
for (const policy of ['least_wait', 'lmetric', 'cache_aware', 'round_robin']) {
  table.push([policy, ...FLEETS.map((workers) => microsecondsPerRequest(policy, workers))]);
}
console.log(table.toString());
