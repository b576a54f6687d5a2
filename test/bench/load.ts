// One ingress under many streams, under a flood of large bodies, and with large prompts beside running streams.
import { Command } from 'commander';
import pMap from 'p-map';
import { Agent, request } from 'undici';
import { runScript, Sandbox, type Service, sleep, startSplitGateway } from '../support';
import * as harness from './harness';

const MIB = 2 ** 20;
const MESSAGE = JSON.stringify({ role: 'user', content: 'const value = read("file");\n'.repeat(64) });
const dispatcher = new Agent({ headersTimeout: 120_000 });
const mib = (bytes: number) => `${(bytes / MIB).toFixed()} MiB`;
const percentile = (values: number[], share: number) =>
  values.toSorted((a, b) => a - b)[Math.floor((values.length - 1) * share)].toFixed(1);

/** Returns a maker of bodies of about this size, no two with the same beginning. */
function bodiesOf(byteCount: number, gapMs: number): () => Buffer[] {
  const history = `,${MESSAGE}`.repeat(Math.floor(byteCount / (MESSAGE.length + 1)));
  const rest = Buffer.from(`${history}],"stream":true,"gap_ms":${gapMs}}`);
  return () => [Buffer.from(`{"model":"m","messages":[{"role":"system","content":"${crypto.randomUUID()}"}`), rest];
}

const sizeOf = (body: Buffer[]) => body[0].length + body[1].length;

/** Resolves at the reply's head. `ending` is its last bytes. */
async function send(ingress: Service, body: Buffer[], onChunk = () => undefined) {
  const headers = { 'content-length': String(sizeOf(body)) };
  const reply = await request(`${ingress.url}/v1/chat/completions`, { method: 'POST', body, headers, dispatcher });
  let last = '';
  reply.body.on('data', (chunk) => ((last = chunk.toString('latin1', Math.max(0, chunk.length - 20))), onChunk()));
  return { status: reply.statusCode, ending: new Promise<string>((end) => reply.body.on('close', () => end(last))) };
}

async function start(sandbox: Sandbox, flags: string[] = []) {
  const engine = await harness.startScript(sandbox, 'holding-engine.mjs');
  const nodeArgs = harness.WEIGHABLE;
  const gateway = await startSplitGateway(sandbox, ['--worker-urls', engine.url, ...flags], { nodeArgs });
  await gateway.ingress.ready(1);
  const small = bodiesOf(0, 0);
  await pMap(Array(500).keys(), async () => (await send(gateway.ingress, small())).ending, { concurrency: 16 });
  async function finish(streams: Awaited<ReturnType<typeof send>>[]) {
    await fetch(`${engine.url}/finish`);
    const cut = (await Promise.all(streams.map(({ ending }) => ending))).filter((text) => !text.includes('[DONE]'));
    if (cut.length > 0) throw new Error(`${cut.length} streams did not end whole: ${cut[0]}`);
  }
  return { ...gateway, finish };
}

async function manyStreams(sandbox: Sandbox, promptBytes: number) {
  const { ingress, adapter, finish } = await start(sandbox);
  const usage = async ({ program }: Service) => [
    (await harness.weigh(program)).liveBytes,
    harness.residentBytes([program.pid]),
  ];
  const before = [await usage(ingress), await usage(adapter)];
  const next = bodiesOf(promptBytes, 5_000);
  const streams = await pMap(Array(streamCount).keys(), () => send(ingress, next()), { concurrency: 16 });
  await sleep(6_000);
  const open = await ingress.metric('turnout_requests_in_flight');
  const after = [await usage(ingress), await usage(adapter)];
  const each = (service: number, kind: number, less = 0) =>
    `${(((after[service][kind] - before[service][kind]) / streamCount - less) / 1000).toFixed(1)} KB`;
  const bodyBytes = sizeOf(next());
  console.log(`${open} open streams with bodies of ${bodyBytes} bytes, for each:`);
  console.log(`  ingress, beyond the body: ${each(0, 0, bodyBytes)} live, ${each(0, 1, bodyBytes)} resident`);
  console.log(`  adapter: ${each(1, 0)} live, ${each(1, 1)} resident`);
  await finish(streams);
}

async function flood(sandbox: Sandbox) {
  const budgetBytes = 256 * MIB;
  const { ingress, adapter, finish } = await start(sandbox, ['--max-buffered-request-bytes', String(budgetBytes)]);
  const [next, idleBytes] = [bodiesOf(20_000_000, 1_000), harness.residentBytes([ingress.program.pid])];
  const timedSend = async () => {
    const startMs = performance.now();
    return { ...(await send(ingress, next())), tookMs: performance.now() - startMs };
  };
  const replies = await pMap(Array(400).keys(), timedSend, { concurrency: 100 });
  const [served, refused] = [200, 429].map((wanted) => replies.filter(({ status }) => status === wanted));
  if (served.length + refused.length < replies.length) throw new Error('some got neither 200 nor 429');
  const [peak, adapterPeak] = [ingress, adapter].map(({ program }) => harness.residentBytes([program.pid], 'peak'));
  const refusalMs = refused.map(({ tookMs }) => tookMs);
  console.log(`400 bodies of 20 MB, 100 at a time, against a budget of ${mib(budgetBytes)}:`);
  console.log(`  ${served.length} served, ${refused.length} refused (median ${percentile(refusalMs, 0.5)} ms)`);
  console.log(`  ingress ${mib(idleBytes)} before, ${mib(peak)} at its peak; adapter ${mib(adapterPeak)} at its peak`);
  await finish(served);
}

async function stall(sandbox: Sandbox) {
  const { ingress, finish } = await start(sandbox);
  const gapsMs: number[] = [];
  const watch = () => {
    let lastMs = performance.now();
    return send(ingress, bodiesOf(0, 20)(), () => void gapsMs.push(-lastMs + (lastMs = performance.now())));
  };
  const streams = await Promise.all(Array.from({ length: 50 }, watch));
  const large = bodiesOf(1_000_000, 0);
  console.log('Gaps between the tokens of 50 streams, 20 ms at the engine:');
  for (const promptsPerSec of [0, 20]) {
    await sleep(1_000);
    gapsMs.length = 0;
    const sent = [];
    for (let tick = 0; tick < 200; tick++) {
      if (promptsPerSec > 0) sent.push(send(ingress, large()));
      await sleep(50);
    }
    const [p50, p99, longest] = [0.5, 0.99, 1].map((share) => percentile(gapsMs, share));
    console.log(`  beside ${promptsPerSec} new 1 MB prompts a second: p50 ${p50}, p99 ${p99}, longest ${longest} ms`);
    streams.push(...(await Promise.all(sent)));
  }
  await finish(streams);
}

const PARTS = {
  streams: (sandbox: Sandbox) => manyStreams(sandbox, 0),
  'large-streams': (sandbox: Sandbox) => manyStreams(sandbox, 200_000),
  flood,
  stall,
};

const { parts, streams: streamCount } = new Command('npm run bench:load --')
  .option('--parts <name...>', 'which to run', Object.keys(PARTS))
  .option('--streams <n>', 'how many to hold open', Number, 5_000)
  .parse()
  .opts();

runScript(async (all) => {
  all.defer(() => dispatcher.destroy());
  for (const part of parts) {
    const sandbox = new Sandbox();
    all.defer(() => sandbox.close());
    await PARTS[part](sandbox);
    await sandbox.close();
  }
});
