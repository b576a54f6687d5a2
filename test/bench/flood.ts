// Every kind of heavy client at once, beside a tenant whose streams should not notice.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import {
  chatChunk,
  configFile,
  runScript,
  type Sandbox,
  sleep,
  startEvents,
  startScriptedEngine,
  startService,
} from '../support';
import * as heavy from '../support/heavy-clients';
import * as harness from './harness';

const { chatBody, httpHead, httpRequest, MIB, rawClient } = heavy;
const BUDGET_MIB = Number(process.env.BUDGET_MIB ?? 256);
const [FLOOD_MS, TOKEN_MS, STREAMS] = [20_000, 20, 10];

/** In a process of its own, so that its work is not taken for the gateway's. */
async function flood(sandbox: Sandbox): Promise<void> {
  const engine = await startScriptedEngine(sandbox);
  engine.onPost = (request) => ((engine.requests.length = 0), heavy.answerHeavily(request));
  process.send(engine.url);
  const [url] = await once(process, 'message');
  const asMessages = (body: string) => httpHead('heavy', `content-length: ${body.length}`, '/v1/messages') + body;
  const kinds: [everyMs: number, writes: (string | Buffer)[]][] = [
    [40, [asMessages(chatBody('waits'.padEnd(8e5, ' a')))]],
    [1500, [httpRequest('heavy', heavy.withImage(20 * MIB))]],
    [FLOOD_MS, heavy.byteByByte('heavy', 8 * MIB)],
    [500, [httpRequest('heavy', chatBody('whole'))]],
    [4000, [asMessages(chatBody('event', { stream: true }))]],
    [2000, [httpHead('heavy', `content-length: ${5 * MIB}`), Buffer.alloc(4 * MIB, ' ')]],
    [500, [httpRequest('heavy', chatBody('opens', { stream: true })).repeat(2)]],
    [2000, [httpRequest('heavy', heavy.escapedKeys(1.8e6))]],
  ];
  const endsAtMs = Date.now() + FLOOD_MS;
  await Promise.all(
    kinds.map(async ([everyMs, writes]) => {
      const bytes = writes.map((piece) => Buffer.from(piece));
      while (Date.now() < endsAtMs) {
        const socket = await rawClient(sandbox, url, ...bytes);
        // Those that leave make room, so that the budget keeps filling with other kinds.
        setTimeout(() => socket.destroy(), everyMs === FLOOD_MS ? FLOOD_MS : 5000).unref();
        await sleep(everyMs);
      }
    }),
  );
  process.disconnect();
}

async function watch(sandbox: Sandbox): Promise<boolean> {
  const flooder = fork(__filename, ['flood']);
  const flooderExit = once(flooder, 'exit');
  sandbox.defer(() => flooder.kill());
  const [[heavyUrl], engine] = await Promise.all([
    once(flooder, 'message'),
    startScriptedEngine(sandbox, { models: ['steady'] }),
  ]);
  engine.onPost = ({ response }) => {
    const timer = setInterval(() => response.write(chatChunk('a')), TOKEN_MS);
    startEvents(response).on('close', () => clearInterval(timer));
  };
  const config = configFile(sandbox, {
    workers: [{ url: heavyUrl, dialects: ['chat'] }, { url: engine.url }],
    tenants: ['heavy', 'quiet'].map((id) => ({ id, api_key: id })),
    max_buffered_request_bytes: BUDGET_MIB * MIB,
    disable_circuit_breaker: true,
    workflows: { wide: heavy.WIDE_WORKFLOW },
  });
  const gateway = await (await startService(sandbox, 'serve', ['--config', config])).ready(2);
  const residentMib = (when: 'now' | 'peak') => Math.round(harness.residentBytes([gateway.program.pid], when) / MIB);
  const [idleMib, gaps] = [residentMib('now'), []];
  flooder.send(gateway.url);
  const endsAtMs = performance.now() + FLOOD_MS;
  async function listen() {
    const reply = await gateway.chat({ model: 'steady', stream: true }, { headers: { authorization: 'Bearer quiet' } });
    const reader = reply.body.getReader();
    for (let lastMs = performance.now(); lastMs < endsAtMs; lastMs = performance.now()) {
      if ((await reader.read()).done) throw new Error(`a quiet stream ended, with status ${reply.status}`);
      gaps.push(performance.now() - lastMs);
    }
    await reader.cancel();
  }
  await Promise.all(Array.from({ length: STREAMS }, listen));
  gaps.sort((a, b) => a - b);
  console.log(`Budget ${BUDGET_MIB} MiB; resident ${idleMib} MiB idle, and ${residentMib('peak')} at the peak`);
  console.log(
    `The quiet tenant's gaps: p99 ${gaps[Math.floor(0.99 * gaps.length)].toFixed()} ms, longest ${gaps.at(-1).toFixed()}`,
  );
  // The figures mean nothing if the flood broke off.
  const [exitCode] = await flooderExit;
  return exitCode === 0;
}

runScript(process.argv[2] === 'flood' ? flood : watch);
