// Routes, models and the choice of worker, through `turnout serve` on the in-process bus.
import {
  answerChat,
  chatChunk,
  configFile,
  eventually,
  replyJson,
  sleep,
  sseEvent,
  startEvents,
  startScriptedEngine,
  startService,
  useSandbox,
} from '@turnout/test-support';

const sandbox = useSandbox('suite');
let engines, gateway;

beforeAll(async () => {
  const start = (options) => startScriptedEngine(sandbox, options);
  engines = {
    small: await start({ models: ['m'], contextTokens: 1000 }),
    large: await start({ models: ['m'], contextTokens: 100_000 }),
    other: await start({ models: ['org/other', 'claude-own'], basePath: '/team' }),
    flaky: await start({ models: ['pair'] }),
    steady: await start({ models: ['pair'] }),
  };
  delete engines.steady.routes['/health'];
  const { small, large, other, flaky, steady } = engines;
  const config = configFile(sandbox, {
    worker_urls: [`${small.url}/`, `${large.url}/v1`, `${other.url}/team/v1/`, flaky.url, steady.url],
    model_aliases: { fast: 'm', 'claude-*': 'm', 'claude-*-opus': 'org/other' },
    policy: 'round_robin',
    cb_failure_threshold: 2,
    request_timeout_secs: 4,
    idle_timeout_secs: 1,
  });
  gateway = await (await startService(sandbox, 'serve', ['--config', config])).ready(5);
});

afterEach(() => Object.values(engines).forEach((engine) => engine.reset()));

async function repeat(count, send) {
  const statuses = new Set();
  for (let index = 0; index < count; index++) statuses.add((await send()).status);
  return [...statuses];
}

it.each([
  '/v1/chat/completions',
  '/v1/completions',
  '/v1/embeddings',
  '/v1/rerank',
  '/v1/responses',
  '/v1/messages',
  '/generate',
])('passes %s through, below the base path of its worker', async (path) => {
  engines.other.onPost = ({ response }) => response.end('{ "as": "written" }');
  const response = await gateway.post(path, { model: 'org/other' });
  expect([await response.text(), engines.other.requests[0].url]).toEqual(['{ "as": "written" }', `/team${path}`]);
  const worker = (await gateway.workers()).find(({ id }) => id === response.headers.get('x-turnout-worker'));
  expect(worker.url).toBe(`${engines.other.url}/team`);
});

it('lists models and exact aliases, and finds one by a name with a slash', async () => {
  const { data } = await (await gateway.get('/v1/models')).json();
  expect(data.map(({ id }) => id).sort()).toEqual(['claude-own', 'fast', 'm', 'org/other', 'pair']);
  for (const name of ['org/other', 'org%2Fother']) {
    expect(await (await gateway.get(`/v1/models/${name}`)).json()).toMatchObject({ id: 'org/other', object: 'model' });
  }
  expect((await gateway.get('/v1/models/nope')).status).toBe(404);
});

it('prefers a real model to a wildcard, and a longer wildcard to a shorter', async () => {
  for (const model of ['claude-own', 'claude-4-opus', 'claude-4-haiku']) await gateway.chat({ model });
  const asked = [engines.other, engines.small, engines.large].flatMap(({ requests }) =>
    requests.map((r) => r.body.model),
  );
  expect(asked).toEqual(['claude-own', 'org/other', 'm']);
});

it('asks for a model when there are several', async () => {
  expect((await (await gateway.post('/generate', { text: 'hi' })).json()).error.param).toBe('model');
});

it('passes over a worker whose context window is too small', async () => {
  await repeat(4, () => gateway.chat({ messages: [{ role: 'user', content: 'word '.repeat(4000) }] }));
  expect([engines.small.requests.length, engines.large.requests.length]).toEqual([0, 4]);
});

it('moves to a larger window when the engine says that the estimate was wrong', async () => {
  engines.small.onPost = ({ response }) => replyJson(response, 400, { error: { type: 'exceed_context_size_error' } });
  expect(await repeat(4, () => gateway.chat())).toEqual([200]);
  expect(engines.small.requests.length).toBeGreaterThan(0);
});

it.each([false, true])(
  'sends a follow-up to the worker that made its previous response (stream: %s)',
  async (stream) => {
    for (const [name, engine] of Object.entries(engines)) {
      const made = { id: `resp_${name}_${stream}` };
      engine.onPost = ({ response }) =>
        stream
          ? startEvents(response).end(sseEvent({ type: 'response.completed', response: made }))
          : replyJson(response, 200, made);
    }
    const respond = async (fields) =>
      /resp_\w+/.exec(await (await gateway.post('/v1/responses', { model: 'm', stream, ...fields })).text())[0];
    const ids = [await respond({}), await respond({})];
    expect(new Set(ids).size).toBe(2);
    for (const id of [ids[1], ids[1], ids[0], ids[0]]) expect(await respond({ previous_response_id: id })).toBe(id);
  },
);

it('opens the breaker of a failing worker, but never locks out the last one', async () => {
  const { flaky, steady } = engines;
  const fail = ({ response }) => replyJson(response, 500, {});
  flaky.onPost = fail;
  expect(await repeat(10, () => gateway.chat({ model: 'pair' }))).toEqual([200]);
  expect(flaky.requests).toHaveLength(2);
  steady.onPost = fail;
  expect(await repeat(4, () => gateway.chat({ model: 'pair' }))).toEqual([502]);
  expect((await gateway.workers()).filter(({ breaker }) => breaker === 'open')).toHaveLength(2);
  steady.onPost = answerChat;
  expect(await repeat(4, () => gateway.chat({ model: 'pair' }))).toEqual([200]);
});

describe('timeouts', () => {
  const chat = async (stream) => (await gateway.chat({ model: 'org/other', stream })).text();

  it('allow a prefill longer than the idle timeout, even after the headers', async () => {
    engines.other.onPost = async ({ response }) => {
      startEvents(response).flushHeaders();
      await sleep(1500);
      response.end(chatChunk('late', 'stop'));
    };
    expect(await chat(true)).toBe(chatChunk('late', 'stop'));
  });

  it('end a call that never answers, and a stream that stalls', async () => {
    engines.other.onPost = ({ body, response }) => body.stream && startEvents(response).write(chatChunk('a'));
    const [silent, stalled] = await Promise.all([chat(false), chat(true)]);
    expect(silent).toMatch(/no reply within 4 s.*upstream_timeout/);
    expect(stalled).toMatch(/"a".*\n\ndata: .*nothing more within 1 s.*upstream_timeout/);
    await eventually(() => expect(engines.other.requests.map(({ aborted }) => aborted)).toEqual([true, true]));
  });
});
