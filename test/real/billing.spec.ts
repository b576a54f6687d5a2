import {
  asNatsUser,
  configFile,
  eventually,
  natsLogin,
  REPOSITORY_ROOT,
  runTurnout,
  startScriptedEngine,
  startSplitGateway,
  useSandbox,
} from '@turnout/test-support';
import { connect } from 'nats';
import { appendFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Pool } from 'undici';

const sandbox = useSandbox();
const BILLING = join(REPOSITORY_ROOT, 'examples/billing/billing.mjs');
const TENANTS = ['acme', 'globex', 'initech'];
const CLIENTS = 32;

/** Holds the process still just before or just after its first write to the ledger, where a kill does most harm. */
const stallAt = (call: 'appendFileSync' | 'fsyncSync') => `
  const fs = require('node:fs');
  fs.${call} = () => {
    fs.writeSync(2, 'stalled');
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
  };
  require('node:module').syncBuiltinESMExports();`;

async function startEngine() {
  const engine = await startScriptedEngine(sandbox);
  let count = 0;
  engine.onPost = ({ response }) => {
    engine.requests.length = 0;
    const usage = {
      prompt_tokens: 100 + (++count % 97),
      completion_tokens: 1 + (count % 13),
      prompt_tokens_details: { cached_tokens: count % 61 },
    };
    const choices = [{ index: 0, message: { role: 'assistant', content: 'Hello' }, finish_reason: 'stop' }];
    response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify({ choices, usage }));
  };
  return engine;
}

/** Sends requests, and sums the usage that their replies state. */
function clientsOf(url: string) {
  const pool = new Pool(url);
  sandbox.defer(() => pool.destroy());
  const totals = TENANTS.map((tenant) => ({
    tenant,
    requests: 0,
    input_tokens: 0,
    cached_tokens: 0,
    output_tokens: 0,
  }));
  async function ask(sums) {
    const { statusCode, body } = await pool.request({
      method: 'POST',
      path: '/v1/chat/completions',
      headers: { authorization: `Bearer key-of-${sums.tenant}`, 'content-type': 'application/json' },
      body: JSON.stringify({ model: 'm', messages: [{ role: 'user', content: 'Hi' }] }),
    });
    const text = await body.text();
    if (statusCode !== 200) throw new Error(text);
    const { usage } = JSON.parse(text);
    sums.requests++;
    sums.input_tokens += usage.prompt_tokens;
    sums.cached_tokens += usage.prompt_tokens_details.cached_tokens;
    sums.output_tokens += usage.completion_tokens;
  }
  async function send(count: number) {
    const client = async () => {
      while (count > 0) await ask(totals[count-- % totals.length]);
    };
    await Promise.all(Array.from({ length: CLIENTS }, client));
  }
  return { totals, send };
}

it('bills what the clients counted over 10,000 requests, though it is killed twice', async () => {
  const config = configFile(sandbox, { tenants: TENANTS.map((id) => ({ id, api_key: `key-of-${id}` })) });
  const flags = ['--config', config, '--worker-urls', (await startEngine()).url];
  const { nats, ingress } = await startSplitGateway(sandbox, flags);
  const clients = clientsOf((await ingress.ready()).url);
  const operator = await connect({ servers: nats.url });
  sandbox.defer(() => operator.close());
  const { consumers, streams } = await operator.jetstreamManager();
  await eventually(() => streams.info('TURNOUT_EVENTS'));
  const addConsumer = ['events', 'add-consumer', 'billing', '--type', 'request', '--ack-wait-secs', 2];
  expect(await runTurnout([...addConsumer, '--nats', asNatsUser(nats.url, 'operator')])).toMatchObject({ status: 0 });

  const ledger = join(sandbox.dir(), 'ledger.jsonl');
  const { user, pass } = natsLogin('consumer');
  const run = (command: string, preload = '') =>
    sandbox.spawn(process.execPath, ['--require', sandbox.file('preload.cjs', preload), BILLING, command, ledger], {
      env: { NATS_URL: nats.url, NATS_USER: user, NATS_PASSWORD: pass },
    });
  for (const [call, requestCount] of [
    ['fsyncSync', 3000],
    ['appendFileSync', 3000],
  ] as const) {
    const doomed = run('consume', stallAt(call));
    await Promise.all([clients.send(requestCount), doomed.waitForOutput(/stalled/).then(() => doomed.stop('SIGKILL'))]);
  }
  expect(readFileSync(ledger, 'utf8')).toContain('"tenant"');
  appendFileSync(ledger, '{"id":"half a li');
  run('consume');
  await clients.send(4000);

  await eventually(async () => {
    expect(await ingress.metric('turnout_events_stored_total')).toBe(10_000);
    expect(await consumers.info('TURNOUT_EVENTS', 'billing')).toMatchObject({ num_pending: 0, num_ack_pending: 0 });
  }, 100_000);
  const report = run('totals');
  await report.exited;
  expect(JSON.parse(report.stdout).sort((a, b) => a.tenant.localeCompare(b.tenant))).toEqual(clients.totals);
  expect(clients.totals.reduce((sum, { requests }) => sum + requests, 0)).toBe(10_000);
}, 300_000);
