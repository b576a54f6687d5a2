import {
  chatChunk,
  collectEvents,
  configFile,
  eventually,
  replyJson,
  type ScriptedEngine,
  type Service,
  startEvents,
  startScriptedEngine,
  startSplitGateway,
  useSandbox,
} from '@turnout/test-support';
import {
  claudeCodeRequest,
  type ProviderStandIn,
  SCRIPT,
  scriptedLoop,
  startProvider,
  TOOL_LOOPS,
} from '../support/providers';

const sandbox = useSandbox('suite');
const as = (tenant: string) => ({ headers: { authorization: `Bearer ${tenant}-key` } });
const OVERFLOW = { error: { type: 'exceed_context_size_error', message: 'too big', n_prompt_tokens: 900, n_ctx: 800 } };
let engines: ScriptedEngine[], anthropic: ProviderStandIn, gemini: ProviderStandIn, openai: ProviderStandIn;
let ingress: Service, events;

beforeAll(async () => {
  engines = await Promise.all([0, 1].map(() => startScriptedEngine(sandbox, { models: ['m', 'shared'] })));
  anthropic = await startProvider(sandbox, 'anthropic');
  gemini = await startProvider(sandbox, 'gemini');
  openai = await startProvider(sandbox, 'openai', { models: ['shared'] });
  const config = configFile(sandbox, {
    workers: [...engines.map(({ url }) => ({ url })), anthropic.worker, gemini.worker, openai.worker],
    fallbacks: { m: ['claude-sonnet-4-6', 'not-served', 'gemini-2.5-pro'], 'never-up': ['gemini-2.5-pro'] },
    tenants: [
      { id: 'acme', api_key: 'acme-key' },
      { id: 'barred', api_key: 'barred-key', allow_providers: false },
    ],
    health_check_interval_secs: 0.2,
    // These tests fail the engines on purpose, and each must find them closed.
    disable_circuit_breaker: true,
  });
  const gateway = await startSplitGateway(sandbox, ['--config', config]);
  ingress = await gateway.ingress.ready(5);
  events = await collectEvents(sandbox, gateway.nats, 'turnout.events.request.*');
});
beforeEach(() => {
  for (const engine of engines) engine.reset();
  for (const provider of [anthropic, gemini, openai]) provider.requests.length = 0;
});

const providerCalls = () => [anthropic, gemini, openai].map(({ calls }) => calls.length);
const refuseWith = (status: number, body: object) => {
  for (const engine of engines) engine.onPost = ({ response }) => replyJson(response, status, body);
};
async function eventOf(reply: Response) {
  const find = () => events.find(({ data }) => data.request_id === reply.headers.get('x-request-id'));
  await eventually(() => expect(find()).toBeDefined());
  return find().data;
}

test("the team's own engines answer while they can, also for a model that a provider serves too", async () => {
  for (const model of ['m', ...Array(6).fill('shared')]) {
    const reply = await ingress.chat({ model, messages: [{ role: 'user', content: `${events.length}` }] }, as('acme'));
    expect((await reply.json()).choices[0].message.content).toBe('Hello');
    expect(await eventOf(reply)).not.toHaveProperty('fallback_from');
  }
  expect(providerCalls()).toEqual([0, 0, 0]);
});

test.each([
  [500, {}, 'failure'],
  [503, {}, 'overload'],
  [400, OVERFLOW, 'context_overflow'],
])('a %d from every engine moves the request on', async (status, body, fallback_reason) => {
  refuseWith(status, body);
  const reply = await ingress.chat({}, as('acme'));
  expect((await reply.json()).choices[0].message.content).toBe(SCRIPT.answer);
  expect(await eventOf(reply)).toMatchObject({ fallback_from: 'm', fallback_reason, provider: 'anthropic' });
});

test("a client's own mistake does not", async () => {
  refuseWith(400, { error: { message: 'bad temperature' } });
  expect((await ingress.chat({}, as('acme'))).status).toBe(400);
  expect(providerCalls()).toEqual([0, 0, 0]);
});

test('nor does a stream that has begun', async () => {
  for (const engine of engines) {
    engine.onPost = ({ response }) => startEvents(response).write(chatChunk('Hel'), () => response.destroy());
  }
  expect(await (await ingress.chat({ stream: true }, as('acme'))).text()).toContain('upstream_failed');
  expect(providerCalls()).toEqual([0, 0, 0]);
});

test('when the whole chain fails, the client hears of the overflow', async () => {
  refuseWith(400, OVERFLOW);
  anthropic.plans.push({ fault: 'bad_key' });
  gemini.plans.push({ fault: 'not_found' });
  const reply = await ingress.chat({}, as('acme'));
  expect(await reply.json()).toEqual({ error: { ...OVERFLOW.error, code: 'context_length_exceeded' } });
  expect(providerCalls()).toEqual([1, 1, 0]);
});

test('a model that no engine has ever served falls back too', async () => {
  expect((await ingress.chat({ model: 'never-up' }, as('acme'))).status).toBe(200);
});

describe('with every own engine down', () => {
  beforeAll(async () => {
    await Promise.all(engines.map((engine) => engine.stop()));
    await ingress.ready(3);
  });

  test('the provider answers, and the event says so', async () => {
    const reply = await ingress.chat({}, as('acme'));
    expect((await reply.json()).choices[0].message.content).toBe(SCRIPT.answer);
    expect(await eventOf(reply)).toMatchObject({
      status: 200,
      model: 'claude-sonnet-4-6',
      worker_id: reply.headers.get('x-turnout-worker'),
      provider: 'anthropic',
      fallback_from: 'm',
      fallback_reason: 'failure',
      input_tokens: SCRIPT.inputTokens,
      cached_tokens: SCRIPT.cachedTokens,
    });
    expect(await TOOL_LOOPS.responses({ url: ingress.url, apiKey: 'acme-key', model: 'm', stream: true })).toEqual(
      scriptedLoop('responses'),
    );
    expect((await ingress.chat({ model: 'shared' }, as('acme'))).status).toBe(200);
  });

  test("a barred tenant gets 503, or 403 for a provider's own model, and nothing leaves", async () => {
    const outcomes = [];
    for (const model of ['m', 'shared', 'never-up', 'gemini-2.5-pro']) {
      const reply = await ingress.chat({ model }, as('barred'));
      outcomes.push(`${reply.status} ${(await reply.json()).error.code}`);
    }
    expect(outcomes).toEqual([...Array(3).fill('503 no_available_workers'), '403 forbidden']);
    const { data } = await (await ingress.get('/v1/models', as('barred').headers)).json();
    expect(data.map(({ id }) => id).sort()).toEqual(['m', 'shared']);
    expect(providerCalls()).toEqual([0, 0, 0]);
  });

  test('reasoning that an engine wrote earlier in the conversation does not reach Anthropic', async () => {
    const { path, headers, body } = claudeCodeRequest('m');
    const thinking = { type: 'enabled', budget_tokens: 2048 };
    const reply = await ingress.post(path, { ...body, thinking }, { headers: { ...headers, ...as('acme').headers } });
    expect(await reply.text()).toContain('message_stop');
    expect(providerCalls()).toEqual([1, 0, 0]);
    expect(anthropic.calls[0].raw).not.toContain('Look it up.');
  });

  test('a throttled provider is passed over, not waited for', async () => {
    anthropic.plans.push({ fault: 'throttled' });
    for (let turn = 0; turn < 2; turn++) {
      expect(await eventOf(await ingress.chat({}, as('acme')))).toMatchObject({ provider: 'gemini', status: 200 });
    }
    expect(providerCalls()).toEqual([1, 2, 0]);
  });
});
