// What kill -9 of each service costs when there are two of each, and how much cache two ingress replicas reuse.
import { startSimEngine } from '@turnout/sim-engine';
import Table from 'cli-table3';
import { runScript, type Sandbox, startService, startSplitGateway } from '../support';
import { killEachInTurn, reusedShare, startPairs, untilAcquainted } from '../support/replicas';

const WATCH_MS = 6_000;
const CONVERSATIONS = { conversations: 32, turns: 10 };
/** A request counts as held up when it takes this much longer than is usual for its kind. */
const HELD_UP_MS = 250;

const tableOf = (head: string[]) => new Table({ head, style: { head: [], border: [], compact: true } });
const durationMs = ({ startedAtMs, endedAtMs }) => endedAtMs - startedAtMs;

async function deaths(sandbox: Sandbox): Promise<string> {
  const table = tableOf(['kill -9', 'requests', 'failed', 'failed, begun after', 'held up', 'whole again, ms']);
  const { pairs } = await startPairs(sandbox);
  for (const { service, killedAtMs, deadAtMs, sent } of await killEachInTurn(pairs, { watchMs: WATCH_MS })) {
    const usualMs = (kind: string) => {
      const sorted = sent.filter((request) => request.kind === kind).map(durationMs);
      return sorted.sort((a, b) => a - b)[sorted.length >> 1];
    };
    const failed = sent.filter(({ error }) => error);
    const heldUp = sent.filter((request) => !request.error && durationMs(request) > usualMs(request.kind) + HELD_UP_MS);
    const wholeMs = Math.max(0, ...[...failed, ...heldUp].map(({ endedAtMs }) => endedAtMs - killedAtMs));
    const begunAfter = failed.filter(({ startedAtMs }) => startedAtMs > deadAtMs);
    table.push([service, sent.length, failed.length, begunAfter.length, heldUp.length, wholeMs.toFixed()]);
  }
  return table.toString();
}

async function reuse(sandbox: Sandbox): Promise<string> {
  const urls = [];
  for (let index = 0; index < 4; index++) urls.push(await startEngine(sandbox));
  const { ingress, args } = await startSplitGateway(sandbox, ['--worker-urls', ...urls]);
  await ingress.ready(urls.length);
  const alone = await reusedShare([ingress], 'alone', CONVERSATIONS);
  const replica = await startService(sandbox, 'ingress', args);
  await untilAcquainted([ingress, replica]);
  const shared = await reusedShare([ingress, replica], 'share', CONVERSATIONS);
  const strangers = await Promise.all([0, 1].map(() => startService(sandbox, 'serve', ['--worker-urls', ...urls])));
  for (const gateway of strangers) await gateway.ready(urls.length);
  const unshared = await reusedShare(strangers, 'apart', CONVERSATIONS);

  const table = tableOf(['', 'prompt tokens reused', '× one ingress']);
  const shares = { 'one ingress': alone, 'two replicas, alternating': shared, 'two separate gateways': unshared };
  for (const [name, share] of Object.entries(shares)) table.push([name, share.toFixed(3), (share / alone).toFixed(3)]);
  return table.toString();
}

async function startEngine(sandbox: Sandbox): Promise<string> {
  const engine = await startSimEngine({ port: 0, model: 'm', speedup: 10 });
  sandbox.defer(() => engine.close());
  return engine.url;
}

runScript(async (sandbox) => {
  for (const part of [deaths, reuse]) {
    console.log(await part(sandbox));
    await sandbox.close();
  }
});
