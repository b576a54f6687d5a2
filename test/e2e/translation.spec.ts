import { configFile, type Service, startService, useSandbox } from '@turnout/test-support';
import {
  claudeCodeRequest,
  codexRequest,
  type ProviderStandIn,
  SCRIPT,
  scriptedLoop,
  startProvider,
  TOOL_LOOPS,
} from '../support/providers';

const CLIENTS = ['chat', 'responses', 'messages'] as const;
const BACKENDS = ['chat', 'responses', 'messages', 'gemini'] as const;
const HI = [{ role: 'user', content: 'Hi' }];
const PATHS = { chat: '/v1/chat/completions', responses: '/v1/responses', messages: '/v1/messages' };

const sandbox = useSandbox('suite');
let backends: Record<(typeof BACKENDS)[number], ProviderStandIn>;
let gateway: Service;

const modelOf = (backend: string) => backends[backend].models[0];
const ask = (client: string, backend: string, fields = {}, headers = {}) => {
  const prompt = client === 'responses' ? { input: 'Hi' } : { messages: HI, max_tokens: 99 };
  return gateway.post(PATHS[client], { model: modelOf(backend), ...prompt, ...fields }, { headers });
};

beforeAll(async () => {
  backends = {
    chat: await startProvider(sandbox, 'xai', { models: ['grok-4'] }),
    responses: await startProvider(sandbox, 'openai'),
    messages: await startProvider(sandbox, 'anthropic', { models: ['claude-sonnet-4-6'] }),
    gemini: await startProvider(sandbox, 'gemini'),
  };
  const workers = [
    { ...backends.chat.worker, dialects: ['chat'] },
    { ...backends.responses.worker, dialects: ['responses'] },
    backends.messages.worker,
    backends.gemini.worker,
  ];
  const config = configFile(sandbox, { workers, disable_retries: true });
  gateway = await (await startService(sandbox, 'serve', ['--config', config])).ready(4);
});

describe.each(BACKENDS)('a %s backend', (backend) => {
  describe.each(CLIENTS)('and a %s client', (client) => {
    test.each([true, false])('run a tool loop with reasoning (stream: %s)', async (stream) => {
      const turns = await TOOL_LOOPS[client]({ url: gateway.url, model: modelOf(backend), stream, reasons: true });
      expect(turns).toEqual(scriptedLoop(client));
      if (backend !== 'chat') expect(backends[backend].calls.at(-1).raw).toContain(SCRIPT.signature);
    });

    test("an overflow arrives as the client's own", async () => {
      backends[backend].plans.push({ fault: 'overflow' });
      const reply = await ask(client, backend, { stream: true });
      const { error } = await reply.json();
      expect(reply.status).toBe(400);
      if (client === 'messages') expect(error.message).toBe('prompt is too long: 210000 tokens > 200000 maximum');
      else expect(error.code).toBe('context_length_exceeded');
    });
  });

  test.each(['error', 'close'] as const)('a stream that breaks off by %s makes the SDK throw', async (breakOff) => {
    backends[backend].plans.push({ breakOff });
    const client = backend === 'messages' ? 'chat' : 'messages';
    const loop = TOOL_LOOPS[client]({ url: gateway.url, model: modelOf(backend), stream: true });
    await expect(loop).rejects.toThrow(breakOff === 'error' ? /overloaded/i : /call to the engine failed/);
  });

  test.each([
    ['Claude Code', claudeCodeRequest, 'message_stop'],
    ['Codex', codexRequest, 'response.completed'],
  ])("%s's request is served", async (_agent, request, lastEvent) => {
    const { path, headers, body } = request(modelOf(backend));
    const text = await (await gateway.post(path, body, { headers })).text();
    expect(text).toContain(`event: ${lastEvent}`);
  });
});

test('a request in the same dialect reaches Anthropic byte for byte, with its query and beta header', async () => {
  const { path, headers, body } = claudeCodeRequest(modelOf('messages'), 0);
  const raw = JSON.stringify(body, null, 1);
  await (await gateway.post(path, raw, { headers })).text();
  expect(backends.messages.calls.at(-1)).toMatchObject({
    url: path,
    raw,
    headers: { 'anthropic-beta': headers['anthropic-beta'] },
  });
});

test.each([claudeCodeRequest, codexRequest])("an agent's next turn extends the bytes of its last", async (request) => {
  const sent = [];
  for (const steps of [1, 1, 2]) {
    const { path, headers, body } = request(modelOf('chat'), steps);
    await (await gateway.post(path, body, { headers })).text();
    sent.push(backends.chat.calls.at(-1));
  }
  const [first, again, next] = sent;
  expect(again.raw).toBe(first.raw);
  expect(next.raw.startsWith(first.raw.slice(0, first.raw.indexOf('],"tools"')))).toBe(true);
  expect(next.body.tools).toEqual(first.body.tools);
  expect(next.url).toBe(PATHS.chat);
  expect(next.headers).not.toHaveProperty('anthropic-beta');
  expect(next.raw).not.toMatch(/billing-header|cache_control/);
});

test('Codex gets an overflow as a failed response', async () => {
  backends.chat.plans.push({ fault: 'overflow' });
  const { path, headers, body } = codexRequest(modelOf('chat'));
  const reply = await gateway.post(path, body, { headers });
  const last = JSON.parse((await reply.text()).trim().split('data: ').at(-1));
  expect(reply.status).toBe(200);
  expect(last).toMatchObject({ type: 'response.failed', response: { error: { code: 'context_length_exceeded' } } });
});

test('a field that cannot be carried is a 400 that names it, and nothing is sent', async () => {
  const callCount = backends.gemini.calls.length;
  const reply = await ask('chat', 'gemini', { n: 2 });
  expect([reply.status, (await reply.json()).error.param]).toEqual([400, 'n']);
  expect(backends.gemini.calls).toHaveLength(callCount);
});

test.each([
  ['messages', null],
  ['gemini', null],
  ['chat', 'estimate'],
])('count_tokens on a %s backend', async (backend, accuracy) => {
  const messages = [{ role: 'user', content: 'word '.repeat(100) }];
  const reply = await gateway.post('/v1/messages/count_tokens?beta=true', { model: modelOf(backend), messages });
  const { input_tokens } = await reply.json();
  expect(reply.headers.get('x-turnout-token-count')).toBe(accuracy);
  if (accuracy) expect(input_tokens).toBeGreaterThanOrEqual(50);
  else expect(input_tokens).toBe(SCRIPT.inputTokens);
});

// Last, since the gateway then pauses the provider for as long as it asked.
test("Gemini's throttling reaches an Anthropic client in its shape, with the hint", async () => {
  backends.gemini.plans.push({ fault: 'throttled' });
  const reply = await ask('messages', 'gemini');
  expect([reply.status, reply.headers.get('retry-after')]).toEqual([429, '7']);
  expect(await reply.json()).toMatchObject({ type: 'error', error: { type: 'rate_limit_error' } });
});
