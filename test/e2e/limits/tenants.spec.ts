import Anthropic from '@anthropic-ai/sdk';
import { answerChat, chatChunk, collectEvents, configFile, eventually, startEvents } from '@turnout/test-support';
import { startNats, startScriptedEngine, startService, useSandbox } from '@turnout/test-support';
import { writeFileSync } from 'node:fs';
import { stringify } from 'yaml';

const sandbox = useSandbox('suite');
const as = (tenant, headers = {}) => ({ headers: { authorization: `Bearer key-${tenant}`, ...headers } });
const outcome = (response) => response.headers.get('x-turnout-error') ?? response.status;
let engine, gateway, events, settings, file;

async function reload(changes) {
  const reloads = () => gateway.program.stderr.split('config reloaded').length;
  const before = reloads();
  writeFileSync(file, stringify(Object.assign(settings, changes)));
  await eventually(() => expect(reloads()).toBeGreaterThan(before));
}

const eventOf = (response) =>
  eventually(() => events.find(({ id }) => id === response.headers.get('x-request-id')).data);

beforeAll(async () => {
  engine = await startScriptedEngine(sandbox, { models: ['m', 'large'] });
  const nats = await startNats(sandbox);
  events = await collectEvents(sandbox, nats);
  const plain = ['metered', 'cancels', 'paying', 'single', 'open', 'other'].map((id) => ({ id, api_key: `key-${id}` }));
  settings = {
    workers: [{ url: engine.url }],
    model_aliases: { big: 'large', small: 'm' },
    tenants: [...plain, { id: 'narrow', api_key: 'key-narrow', allowed_models: ['m*'] }],
    prices: { m: { input: 1000, cached_input: 100, output: 2000 } },
    server: { max_concurrent_per_program: 1 },
    limits: [
      { per: 'tenant', match: 'metered', tokens_per_minute: 6000, requests_per_minute: 600, queue_size: 0 },
      { per: 'tenant', match: 'cancels', tokens_per_minute: 120, queue_size: 0 },
      { per: 'tenant', match: 'paying', max_spend_per_day: 0.02 },
      { per: 'tenant', match: 'single', max_concurrent: 1 },
    ],
  };
  file = configFile(sandbox, settings);
  gateway = await (await startService(sandbox, 'serve', ['--config', file, '--nats', nats.url])).ready();
});
beforeEach(() => engine.reset());

it('keeps a tenant to its models, whatever name it uses', async () => {
  const replies = await Promise.all(
    ['m', 'small', 'large', 'big'].map((model) => gateway.chat({ model }, as('narrow'))),
  );
  expect(replies.map(outcome)).toEqual([200, 200, 'forbidden', 'forbidden']);
  const { data } = await (await gateway.get('/v1/models', as('narrow').headers)).json();
  expect(data.map(({ id }) => id).sort()).toEqual(['m', 'small']);
});

it("does not let it choose an adapter by an engine's own field", async () => {
  const choices = [{ lora: [{ id: 0, scale: 1 }] }, { lora_path: 'sql' }, { lora: [], lora_path: null }];
  const replies = await Promise.all(choices.map((fields) => gateway.chat(fields, as('narrow'))));
  expect(replies.map(outcome)).toEqual(['forbidden', 'forbidden', 200]);
  expect(outcome(await gateway.chat(choices[0], as('single')))).toBe(200);
});

it("answers with each dialect's rate-limit headers, and 400 for what could never fit", async () => {
  const reply = await gateway.chat({ max_tokens: 100, stream: true }, as('metered'));
  expect(reply.headers.get('x-ratelimit-limit-tokens')).toBe('6000');
  expect(Number(reply.headers.get('x-ratelimit-remaining-tokens'))).toBeLessThan(5900);
  expect(outcome(await gateway.chat({ max_tokens: 3000, n: 2 }, as('metered')))).toBe('request_exceeds_budget');

  engine.onPost = ({ response }) => response.end(JSON.stringify({ usage: { input_tokens: 1, output_tokens: 18_000 } }));
  const { messages } = new Anthropic({ baseURL: gateway.url, apiKey: 'key-metered', maxRetries: 0 });
  const send = () => messages.create({ model: 'm', max_tokens: 5, messages: [{ role: 'user', content: 'Hi' }] });
  await send();
  const error = await send().catch((thrown) => thrown);
  expect(error).toBeInstanceOf(Anthropic.RateLimitError);
  expect(error.headers.get('anthropic-ratelimit-tokens-remaining')).toBe('0');
  expect(Number(error.headers.get('retry-after'))).toBeGreaterThan(60);
});

it('does not cap a request that has no max_tokens, and charges a cancelled stream for what it got', async () => {
  engine.onPost = ({ response }) => startEvents(response).write(chatChunk('x').repeat(500));
  const reply = await gateway.chat({ stream: true }, as('cancels'));
  let bytes = 0;
  for await (const chunk of reply.body) if ((bytes += chunk.length) >= 500 * chatChunk('x').length) break;
  await eventOf(reply);
  expect(engine.requests[0].body).not.toHaveProperty('max_tokens');
  const refused = await gateway.chat({ max_tokens: 1 }, as('cancels'));
  expect(Number(refused.headers.get('retry-after'))).toBeGreaterThan(120);
});

it('puts cost in events and metrics, and stops at the daily cap', async () => {
  const send = () => gateway.chat({ max_tokens: 1 }, as('paying'));
  expect(await eventOf(await send())).toMatchObject({ tenant: 'paying', cost: expect.closeTo(0.0124, 6) });
  expect(await gateway.metric('turnout_tenant_cost_total', 'paying')).toBeCloseTo(0.0124, 6);
  expect(await gateway.metric('turnout_tenant_tokens_total', 'tenant="paying",kind="input"')).toBe(12);
  await send();
  const refused = await send();
  expect([refused.status, refused.headers.get('x-should-retry')]).toEqual([429, 'false']);
  expect((await refused.json()).error.message).toContain('daily spending cap');
});

it('limits a named program within its tenant', async () => {
  engine.onPost = () => undefined;
  const program = { 'x-turnout-program': 'nightly {1}.*' };
  const replies = ['open', 'open', 'other'].map((tenant) => gateway.chat({}, as(tenant, program)));
  await eventually(async () => expect(await gateway.metric('turnout_admission_queued_requests')).toBe(1));
  await eventually(() => expect(engine.requests).toHaveLength(2));
  engine.onPost = answerChat;
  engine.requests.forEach(answerChat);
  expect((await Promise.all(replies)).map(outcome)).toEqual([200, 200, 200]);
  expect(outcome(await gateway.chat({}, as('open', { 'x-turnout-program': 'p'.repeat(257) })))).toBe('invalid_request');
});

it('changes limits and keys on reload, keeping what is in flight', async () => {
  engine.onPost = () => undefined;
  const replies = [1, 2, 3].map(() => gateway.chat({}, as('single')));
  await eventually(async () => expect(await gateway.metric('turnout_admission_queued_requests')).toBe(2));
  await reload({
    limits: [{ per: 'tenant', max_concurrent: 2 }],
    tenants: [{ id: 'single', api_key: 'key-new', previous_api_key: 'key-single' }],
  });
  await eventually(() => expect(engine.requests).toHaveLength(2));
  expect(await gateway.metric('turnout_admission_queued_requests')).toBe(1);
  engine.onPost = answerChat;
  engine.requests.forEach(answerChat);
  expect((await Promise.all(replies)).map(outcome)).toEqual([200, 200, 200]);
  const byKey = await Promise.all(['new', 'single', 'open'].map((key) => gateway.chat({}, as(key))));
  expect(byKey.map(outcome)).toEqual([200, 200, 'invalid_api_key']);
});
