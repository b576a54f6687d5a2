// What one client can cost. The gateway runs with a small heap, so what is not bounded ends it.
import {
  configFile,
  eventually,
  okJson,
  refusalOf,
  replyJson,
  sleep,
  startEvents,
  startScriptedEngine,
  startService,
  useSandbox,
  WEATHER_TOOL,
} from '@turnout/test-support';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, readdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as heavy from '../support/heavy-clients';

const { chatBody, httpHead, httpRequest, MIB, rawClient } = heavy;
const BUDGET_BYTES = 64 * MIB;
const sandbox = useSandbox();
const as = (tenant: string) => ({ headers: { authorization: `Bearer ${tenant}` } });

async function start(settings = {}, flags = []) {
  const engine = await startScriptedEngine(sandbox);
  engine.onPost = heavy.answerHeavily;
  const config = configFile(sandbox, {
    workers: [{ url: engine.url, dialects: ['chat'] }],
    admin_key: 'admin',
    tenants: ['heavy', 'quiet'].map((id) => ({ id, api_key: id })),
    max_buffered_request_bytes: BUDGET_BYTES,
    workflows: { wide: heavy.WIDE_WORKFLOW },
    ...settings,
  });
  const gateway = await startService(sandbox, 'serve', ['--config', config, ...flags], {
    nodeArgs: ['--max-old-space-size=160'],
  });
  await gateway.ready();
  const heldBytes = () => gateway.metric('turnout_buffered_request_bytes');
  return { engine, gateway, heldBytes, holdsNothing: () => eventually(async () => expect(await heldBytes()).toBe(0)) };
}

it.each([
  ['translated turns', '/v1/messages', 100, chatBody('waits'.padEnd(8e5, ' é'))],
  ['wide workflows', '/v1/chat/completions', 6, heavy.withImage(4 * MIB)],
])('counts the copies that %s hold, and keeps room for another tenant', async (_name, path, count, body) => {
  const { engine, gateway, heldBytes, holdsNothing } = await start();
  const [leaving, statuses] = [new AbortController(), []];
  for (let sent = 0; sent < count; sent++) {
    const before = statuses.length + engine.requests.length;
    gateway.post(path, body, { ...as('heavy'), signal: leaving.signal }).then(
      ({ status }) => statuses.push(status),
      () => undefined,
    );
    await eventually(() => expect(statuses.length + engine.requests.length).toBeGreaterThan(before));
  }
  await eventually(() => expect([...new Set(statuses)]).toEqual([429]));
  const waitingBytes = () => engine.requests.reduce((sum, { raw, aborted }) => sum + (aborted ? 0 : raw.length), 0);
  await eventually(async () => expect(await heldBytes()).toBeGreaterThan(1.1 * waitingBytes()));
  expect(await heldBytes()).toBeLessThanOrEqual(BUDGET_BYTES);
  await okJson(gateway.post(path, chatBody('Hi'.padEnd(MIB)), as('quiet')));
  leaving.abort();
  await holdsNothing();
});

it('takes a body that comes a byte at a time', async () => {
  const { engine, gateway } = await start();
  const socket = await rawClient(sandbox, gateway.url, ...heavy.byteByByte('heavy', 2 * MIB));
  expect(String(await once(socket, 'data'))).toMatch(/^HTTP\/1.1 200/);
  expect(engine.requests[0].body.messages[0].content).toHaveLength(2 * MIB);
});

it('counts a large upload whole once an eighth has come, and passes it on unchanged', async () => {
  const { engine, gateway, heldBytes, holdsNothing } = await start();
  const content = randomBytes(4 * MIB).toString('hex');
  const body = chatBody(content);
  const head = httpHead('heavy', `content-length: ${body.length}`);
  const socket = await rawClient(sandbox, gateway.url, head, body.slice(0, MIB / 2));
  await eventually(async () => expect(await heldBytes()).toBe(MIB / 2));
  socket.write(body.slice(MIB / 2, 2 * MIB));
  await eventually(async () => expect(await heldBytes()).toBe(body.length));
  socket.write(body.slice(2 * MIB));
  expect(String(await once(socket, 'data'))).toMatch(/^HTTP\/1.1 200/);
  expect(engine.requests[0].body.messages[0].content === content).toBe(true);
  await holdsNothing();
});

it('counts a reply that nobody reads, and drops it after idle_timeout_secs', async () => {
  const { gateway, heldBytes, holdsNothing } = await start({ idle_timeout_secs: 2 });
  for (let count = 0; count < 3; count++)
    await rawClient(sandbox, gateway.url, httpRequest('heavy', chatBody('whole')));
  await eventually(async () => expect(await gateway.metric('turnout_requests_total')).toBeGreaterThan(0));
  expect(await heldBytes()).toBeGreaterThan(7.9e6);
  await holdsNothing();
});

it.each(['/v1/messages', '/v1/responses', '/v1/chat/completions'])(
  'breaks off an endless event on %s',
  async (path) => {
    const { engine, gateway, holdsNothing } = await start({ max_stream_continuations: 0, disable_retries: true });
    const body =
      path === '/v1/responses' ? { model: 'm', input: 'event', stream: true } : chatBody('event', { stream: true });
    const text = await (await gateway.post(path, body, as('heavy'))).text();
    expect([text.length < 5000, /error|failed/.test(text.slice(-1500))]).toEqual([true, true]);
    await eventually(() => expect(engine.requests[0].aborted).toBe(true));
    await holdsNothing();
  },
);

it('serves other tenants while one stalls its uploads', async () => {
  const { gateway, heldBytes } = await start();
  const [head, most] = [httpHead('heavy', `content-length: ${MIB + 1}`), Buffer.alloc(MIB, ' ')];
  for (let count = 0; count < 80; count++) await rawClient(sandbox, gateway.url, head, most);
  await eventually(async () => expect(await heldBytes()).toBeGreaterThan(0.7 * BUDGET_BYTES));
  const ask = async (tenant: string) =>
    (await gateway.post('/v1/chat/completions', chatBody('Hi'.padEnd(5 * MIB)), as(tenant))).status;
  expect([await ask('heavy'), await ask('quiet')]).toEqual([429, 200]);
});

it('ends every pipelined request when their client hangs up', async () => {
  const { engine, gateway, holdsNothing } = await start({
    limits: [{ per: 'tenant', max_concurrent: 3, queue_size: 0 }],
  });
  const socket = await rawClient(
    sandbox,
    gateway.url,
    httpRequest('heavy', chatBody('opens', { stream: true })).repeat(3),
  );
  await eventually(() => expect(engine.requests).toHaveLength(3));
  socket.destroy();
  await eventually(() => expect(engine.requests.map(({ aborted }) => aborted)).toEqual([true, true, true]));
  await holdsNothing();
  expect(await gateway.metric('turnout_requests_in_flight')).toBe(0);
});

it('refuses shapes that no client sends, and reads escaped keys as engines do', async () => {
  const { gateway } = await start();
  const post = (body: string) => gateway.post('/v1/chat/completions', body, as('heavy'));
  expect(await (await post(heavy.escapedKeys(1.8e6))).text()).toContain('more than 1024 top-level members');
  expect(await (await post(`{"messages":[${heavy.escapedKeys(1.8e6)}]}`)).text()).toContain('more than 1000000 values');
  expect(
    await (
      await post(chatBody('Hi').replace('"model":"m"', '"model":"m","\\u006dode\\u006C":"other","mode\\n":"m"'))
    ).text(),
  ).toContain('other');
});

it('builds no more than its heap takes, though it passes more on', async () => {
  const { gateway } = await start();
  const numbers = `[${'0,'.repeat(1.1e6)}9223372036854775807]`;
  const withCall = (input: string) =>
    `{"model":"m","max_tokens":9,"messages":[{"role":"assistant","content":[{"type":"tool_use","id":"c","name":"f","input":{"a":${input}}}]}]}`;
  const call = { id: 'c', type: 'function', function: { name: 'f', arguments: `{"a":${numbers}}` } };
  const withItems = (count: number) =>
    gateway.post(
      '/v1/responses',
      { model: 'm', input: Array(count).fill({ role: 'user', content: 'a' }) },
      as('heavy'),
    );
  const refused = [
    withItems(190_000),
    gateway.post('/v1/messages', withCall(numbers), as('heavy')),
    gateway.post('/v1/chat/completions', `{"model":"wide","messages":${numbers}}`, as('heavy')),
    gateway.chat({ messages: [{ role: 'assistant', tool_calls: [call] }] }, as('heavy')),
  ];
  for (const reply of refused) expect(await (await reply).text()).toContain('items and members');
  await okJson(withItems(45_000));
  await okJson(gateway.post('/v1/chat/completions', chatBody('Hi', { ids: '@' }).replace('"@"', numbers), as('heavy')));
});

it('refuses a form of more parts than any client sends', async () => {
  const { gateway } = await start();
  const body = new FormData();
  for (let part = 0; part < 1025; part++) body.append('a', 'b');
  const reply = await fetch(`${gateway.url}/v1/audio/transcriptions`, { method: 'POST', body, ...as('heavy') });
  expect(await reply.text()).toContain('at most 1024 parts');
});

it("counts a zstd frame's window, and refuses one over 8 MiB", async () => {
  const { gateway, heldBytes, holdsNothing } = await start();
  const head = httpHead('heavy', 'content-encoding: zstd\r\ncontent-length: 100');
  const frameStart = (windowBits: number) => Buffer.from([0x28, 0xb5, 0x2f, 0xfd, 0, (windowBits - 10) << 3]);
  const stalled = await rawClient(sandbox, gateway.url, head, frameStart(23));
  await eventually(async () => expect(await heldBytes()).toBe(8 * MIB));
  stalled.destroy();
  const emptyFrame = Buffer.concat([frameStart(10), Buffer.from([1, 0, 0])]);
  const refused = await rawClient(sandbox, gateway.url, head, emptyFrame, frameStart(30));
  expect(String(await once(refused, 'data'))).toContain('a zstd window is at most');
  await holdsNothing();
});

it('counts the tool calls that it keeps back', async () => {
  const { engine, gateway, heldBytes, holdsNothing } = await start();
  const call = (fields) =>
    `data: ${JSON.stringify({ choices: [{ index: 0, delta: { tool_calls: [{ index: 0, ...fields }] } }] })}\n\n`;
  engine.onPost = ({ response }) =>
    startEvents(response).write(
      call({ id: 'c', function: { name: 'f' } }) + call({ function: { arguments: 'a' } }).repeat(25_000),
    );
  const leaving = new AbortController();
  gateway
    .chat({ stream: true, tools: [WEATHER_TOOL] }, { ...as('heavy'), signal: leaving.signal })
    .catch(() => undefined);
  await eventually(async () => expect(await heldBytes()).toBeGreaterThan(2e6));
  leaving.abort();
  await holdsNothing();
});

it("counts the replies that a workflow's run keeps", async () => {
  const { engine, gateway, heldBytes, holdsNothing } = await start({
    workflows: { pair: { ...heavy.WIDE_WORKFLOW, roles: [{ name: 'pair', models: ['m', 'm'] }] } },
  });
  engine.onPost = (request) => request === engine.requests[0] && replyJson(request.response, 200, heavy.WHOLE_REPLY);
  const leaving = new AbortController();
  gateway.chat({ model: 'pair' }, { ...as('heavy'), signal: leaving.signal }).catch(() => undefined);
  await eventually(async () => expect(await gateway.metric('turnout_requests_total')).toBeGreaterThan(0));
  expect(await heldBytes()).toBeGreaterThan(7.9e6);
  leaving.abort();
  await holdsNothing();
});

it('serves a light tenant while one request holds the whole budget', async () => {
  const { gateway, heldBytes } = await start({ max_payload_size: 8 * MIB, max_buffered_request_bytes: 8 * MIB });
  await rawClient(sandbox, gateway.url, httpHead('heavy', `content-length: ${8 * MIB}`), Buffer.alloc(8 * MIB - 1));
  await eventually(async () => expect(await heldBytes()).toBe(8 * MIB));
  await okJson(gateway.post('/v1/chat/completions', chatBody('Hi'.padEnd(100_000)), as('quiet')));
});

it('fetches nothing for a request whose references would be too large', async () => {
  const { engine, gateway, holdsNothing } = await start();
  const message = { role: 'assistant', content: 'a'.repeat(400_000) };
  engine.onPost = ({ response }) =>
    replyJson(response, 200, { choices: [{ index: 0, message, finish_reason: 'stop' }] });
  const ask = (input) => gateway.post('/v1/responses', { model: 'm', input }, as('heavy'));
  const { id, output } = await okJson(ask('Hi'));
  expect(await refusalOf(ask(Array(900).fill({ type: 'item_reference', id: output[0].id })))).toBe(
    '413 request_too_large',
  );
  await okJson(gateway.get(`/v1/responses/${id}`, as('heavy').headers));
  await holdsNothing();
});

it('adds no worker whose key it could not save', async () => {
  const dataDir = sandbox.dir();
  const { gateway } = await start({}, ['--data-dir', dataDir]);
  const add = async () =>
    gateway.post('/workers', { url: (await startScriptedEngine(sandbox)).url, api_key: 'made-up' }, as('admin'));
  await okJson(add());
  const keysPath = join(
    dataDir,
    readdirSync(dataDir, { recursive: true }).find((name) => /worker_keys.json$/.test(name)),
  );
  rmSync(keysPath);
  mkdirSync(keysPath);
  expect((await add()).status).toBe(500);
  expect(await gateway.workers(as('admin').headers)).toHaveLength(2);
});

it('passes JSON lines on as they come, and reads their usage', async () => {
  const { engine, gateway } = await start();
  engine.onPost = ({ response }) =>
    response.writeHead(200, { 'content-type': 'application/x-ndjson' }).write('{"text":"a"}\n');
  const reader = (await gateway.chat({}, as('quiet'))).body.getReader();
  expect(Buffer.from((await reader.read()).value).toString()).toBe('{"text":"a"}\n');
  engine.requests[0].response.write('{"usage":{"prompt_tokens":7,');
  await sleep(20);
  engine.requests[0].response.end('"completion_tokens":31}}\n');
  await eventually(async () => expect(await gateway.metric('turnout_tokens_total', 'output')).toBe(31));
});

it('changes no worker while its data folder takes no writes, and still follows their health', async () => {
  const dataDir = join(sandbox.dir(), 'data');
  mkdirSync(dataDir);
  const { engine, gateway } = await start({ health_check_interval_secs: 1 }, ['--data-dir', dataDir]);
  const [added, other] = [await startScriptedEngine(sandbox), await startScriptedEngine(sandbox)];
  const { worker_id } = await okJson(gateway.post('/workers', { url: added.url }, as('admin')));
  await gateway.ready(2);
  renameSync(dataDir, `${dataDir}.kept`);
  writeFileSync(dataDir, 'not a folder');
  const remove = () => fetch(`${gateway.url}/workers/${worker_id}`, { method: 'DELETE', ...as('admin') });
  expect([(await gateway.post('/workers', { url: other.url }, as('admin'))).status, (await remove()).status]).toEqual([
    500, 500,
  ]);
  await engine.stop();
  await gateway.ready(1);
  const states = Object.fromEntries(
    (await gateway.workers(as('admin').headers)).map(({ url, is_healthy }) => [url, is_healthy]),
  );
  expect(states).toEqual({ [engine.url]: false, [added.url]: true });
  await okJson(gateway.chat({}, as('quiet')));
  await gateway.program.waitForOutput(/the ledger could not/);
  rmSync(dataDir);
  await eventually(async () =>
    expect((await okJson(gateway.get('/usage', as('admin').headers))).rows).toMatchObject([{ requests: 1 }]),
  );
  expect((await remove()).ok).toBe(true);
});
