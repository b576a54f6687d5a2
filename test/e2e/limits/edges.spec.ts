import { chatChunk, configFile, eventually, replyJson, startEvents, startRedis } from '@turnout/test-support';
import { startScriptedEngine, startService, useSandbox } from '@turnout/test-support';

const sandbox = useSandbox('suite');
const as = (tenant, headers = {}) => ({ headers: { 'x-api-key': `key-${tenant}`, ...headers } });
const outcome = (response) => response.headers.get('x-turnout-error') ?? response.status;
let engine, provider, gateway;

const allSettled = () => eventually(async () => expect(await gateway.metric('turnout_admission_reservations')).toBe(0));

beforeAll(async () => {
  engine = await startScriptedEngine(sandbox, { models: ['m', 'unlisted'] });
  provider = await startScriptedEngine(sandbox);
  const plain = ['plain', 'leaves', 'paying'].map((id) => ({ id, api_key: `key-${id}` }));
  const file = configFile(sandbox, {
    redis: (await startRedis(sandbox)).url,
    workers: [
      { url: engine.url },
      { url: provider.url, provider: 'openai', api_key: 'ours', byok: true, models: ['gpt'] },
    ],
    tenants: [...plain, { id: 'narrow', api_key: 'key-narrow', allowed_models: ['m*'] }],
    prices: { m: { input: 1000, cached_input: 0 } },
    limits: [
      { per: 'tenant', tokens_per_minute: 1e6 },
      { per: 'tenant', match: 'leaves', tokens_per_minute: 120, queue_size: 0 },
      { per: 'tenant', match: 'paying', max_spend_per_day: 1.5 },
    ],
  });
  gateway = await (await startService(sandbox, 'serve', ['--config', file])).ready(2);
});
beforeEach(() => engine.reset());

it('charges a client that leaves for what it was sent, whatever cap it named', async () => {
  const events = chatChunk('x').repeat(500);
  engine.onPost = ({ response }) => startEvents(response).write(events);
  const reply = await gateway.chat({ stream: true, max_completion_tokens: 1, n_predict: 5000 }, as('leaves'));
  let bytes = 0;
  for await (const chunk of reply.body) if ((bytes += chunk.length) >= events.length) break;
  await allSettled();
  engine.reset();
  expect(outcome(await gateway.chat({ max_tokens: 1 }, as('leaves')))).toBe('rate_limit_exceeded');
});

it('counts the cost that it reports against a cap, when the engine gives no cached count', async () => {
  engine.onPost = ({ response }) => replyJson(response, 200, { usage: { prompt_tokens: 1000, completion_tokens: 1 } });
  const messages = [{ role: 'user', content: 'word'.repeat(1000) }];
  const outcomes = [];
  for (let at = 0; at < 3; at++) {
    outcomes.push(outcome(await gateway.chat({ messages }, as('paying'))));
    await allSettled();
  }
  expect(outcomes).toEqual([200, 200, 'rate_limit_exceeded']);
});

it('names in its errors only the models that the tenant may use', async () => {
  const { headers } = as('narrow');
  const replies = [
    await gateway.chat({ model: 'missing' }, { headers }),
    await gateway.chat({ model: undefined }, { headers }),
    await gateway.get('/v1/models/missing', headers),
  ];
  for (const reply of replies) expect((await reply.json()).error.message).toMatch(/the models are m$/);
});

it("does not hold a caller's own key to a pause on the gateway's", async () => {
  provider.onPost = ({ response }) => replyJson(response.setHeader('retry-after', 200), 429, {});
  await gateway.chat({ model: 'gpt' }, as('plain'));
  provider.reset();
  const ask = (headers) => gateway.chat({ model: 'gpt' }, as('plain', headers)).then(outcome);
  expect([await ask({}), await ask({ authorization: 'Bearer theirs' })]).toEqual(['rate_limit_exceeded', 200]);
});

it('keeps its budgets in Redis after a request for no tokens in infinitely many choices', async () => {
  const body = '{"model":"m","messages":[{"role":"user","content":"Hi"}],"max_tokens":0,"n":1e999}';
  const reply = await gateway.post('/v1/chat/completions', body, as('plain'));
  expect(gateway.program.output).not.toContain('Redis is down');
  expect(outcome(reply)).toBe(200);
});

// Last, since it leaves the engine paused.
it('passes on the retry time of a 529 that it cannot wait out', async () => {
  engine.onPost = ({ response }) => replyJson(response.setHeader('retry-after', 90), 529, {});
  const reply = await gateway.chat({}, as('plain'));
  expect([outcome(reply), reply.headers.get('retry-after')]).toEqual(['upstream_failed', '90']);
});
