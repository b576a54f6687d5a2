import Anthropic from '@anthropic-ai/sdk';
import {
  answerChat,
  chatChunk,
  configFile,
  eventually,
  holdNextCall,
  replyJson,
  type ScriptedEngine,
  type Service,
  sseEvent,
  startEvents,
  startScriptedEngine,
  startService,
  useSandbox,
} from '@turnout/test-support';
import OpenAI from 'openai';
import { claudeCodeRequest } from '../support/providers';

const sandbox = useSandbox('suite');
const ASK = { model: 'm', max_tokens: 9, messages: [{ role: 'user' as const, content: 'Hi' }] };
let engine: ScriptedEngine, undetected: ScriptedEngine, gateway: Service;

beforeAll(async () => {
  engine = await startScriptedEngine(sandbox);
  engine.routes['/v1/models'] = { data: [{ id: 'm', owned_by: 'vllm', max_model_len: 32_768 }] };
  undetected = await startScriptedEngine(sandbox, { models: ['other'] });
  const workers = [{ url: engine.url, dialects: ['chat'] }, { url: undetected.url }];
  const config = configFile(sandbox, { workers, stream_keep_alive_secs: 0.5, disable_retries: true });
  gateway = await (await startService(sandbox, 'serve', ['--config', config])).ready(2);
});
beforeEach(() => engine.reset());

test('an engine is asked once for a route that it lacks, and an unknown model is not taken for one', async () => {
  undetected.onPost = ({ response }) =>
    replyJson(response, 404, { error: { message: 'The model `other` does not exist.' } });
  expect((await gateway.post('/v1/messages', { ...ASK, model: 'other' })).status).toBe(404);
  undetected.onPost = (request) =>
    request.url === '/v1/messages' ? replyJson(request.response, 404, { detail: 'Not Found' }) : answerChat(request);
  for (let turn = 0; turn < 2; turn++) {
    expect((await (await gateway.post('/v1/messages', { ...ASK, model: 'other' })).json()).content[0].text).toBe(
      'Hello',
    );
  }
  expect(undetected.requests.map(({ url }) => url)).toEqual([
    '/v1/messages',
    '/v1/messages',
    '/v1/chat/completions',
    '/v1/chat/completions',
  ]);
});

test("Claude Code's blanket output cap is not put to an engine that has no room for it", async () => {
  const { path, headers, body } = claudeCodeRequest('m');
  await (await gateway.post(path, body, { headers })).text();
  expect(engine.requests[0].body).not.toHaveProperty('max_tokens');
  expect(engine.requests[0].body.tools).toHaveLength(40);
});

test('vLLM counts tokens itself', async () => {
  engine.onPost = ({ response }) => replyJson(response, 200, { count: 7, max_model_len: 32_768, tokens: [] });
  expect(await (await gateway.post('/v1/messages/count_tokens', ASK)).json()).toEqual({ input_tokens: 7 });
  expect(engine.requests[0]).toMatchObject({ url: '/tokenize', body: { messages: ASK.messages } });
});

test('an overflow that is the first event of a 200 stream is still an overflow', async () => {
  const error = {
    code: 400,
    message: "This model's maximum context length is 8 tokens. However, you requested 9 tokens.",
  };
  engine.onPost = ({ response }) => startEvents(response).end(sseEvent({ error }));
  const text = await (await gateway.post('/v1/messages', { ...ASK, stream: true })).text();
  expect(text).toContain('prompt is too long: 9 tokens > 8 maximum');
});

test('a translated stream longer than its credit arrives whole', async () => {
  engine.onPost = ({ response }) =>
    startEvents(response).end(chatChunk('x'.repeat(500)).repeat(8000) + chatChunk('', 'stop'));
  const text = await (await gateway.post('/v1/messages', { ...ASK, stream: true })).text();
  expect(text.split('text_delta')).toHaveLength(8001);
  expect(text).toContain('message_stop');
});

test('a chunk that cannot be read ends the stream with an error, and cancels the engine call', async () => {
  engine.onPost = ({ response }) => startEvents(response).write(chatChunk('Hel') + sseEvent('{"choices":'));
  expect(await (await gateway.post('/v1/messages', { ...ASK, stream: true })).text()).toContain(
    'not valid in its dialect',
  );
  await eventually(() => expect(engine.requests[0].aborted).toBe(true));
});

test('bodies that are no request get a 400', async () => {
  const deep = `{"model":"m","messages":[{"role":"user","content":"Hi"}],"tools":[{"name":"f","input_schema":{"a":${'['.repeat(50_000)}${']'.repeat(50_000)}}}]}`;
  const bodies = [deep, { model: 'm' }, { ...ASK, messages: [null] }, { ...ASK, system: 5 }, { ...ASK, tools: [[]] }];
  for (const body of bodies) expect((await gateway.post('/v1/messages', body)).status).toBe(400);
  expect(engine.requests).toEqual([]);
});

test("Anthropic's SDK lists the models", async () => {
  const page = await new Anthropic({ baseURL: gateway.url, apiKey: 'k', authToken: null }).models.list();
  expect(page.data).toContainEqual(
    expect.objectContaining({ type: 'model', id: 'm', display_name: 'm', max_input_tokens: 32_768 }),
  );
  expect(page.hasNextPage()).toBe(false);
});

test('a client that leaves a translated stream cancels the engine call', async () => {
  engine.onPost = ({ response }) => startEvents(response).write(chatChunk('Hel'));
  const reply = await gateway.post('/v1/responses', { model: 'm', input: 'Hi', stream: true });
  // A ping may have begun the reply.
  await eventually(() => expect(engine.requests).toHaveLength(1));
  await reply.body.cancel();
  await eventually(() => expect(engine.requests[0].aborted).toBe(true));
});

describe('in a long prefill', () => {
  test.each([
    ['/v1/messages', ASK, {}, 'event: ping\n'],
    ['/v1/chat/completions', ASK, {}, ': keep-alive\n'],
    ['/v1/responses', { model: 'm', input: 'Hi' }, { originator: 'codex_exec' }, 'event: keepalive\n'],
  ])('%s is pinged', async (path, body, headers, ping) => {
    const held = holdNextCall(engine);
    const reply = await gateway.post(path, { ...body, stream: true }, { headers });
    answerChat(await held);
    expect(reply.headers.get('x-turnout-worker')).toBeTruthy();
    expect(await reply.text()).toMatch(new RegExp(`^${ping}[^]*Hel`));
  });

  test("OpenAI's SDK reads past the pings", async () => {
    const held = holdNextCall(engine);
    const stream = new OpenAI({ baseURL: `${gateway.url}/v1`, apiKey: 'k' }).responses.stream({
      model: 'm',
      input: 'Hi',
    });
    await stream.emitted('connect');
    answerChat(await held);
    expect((await stream.finalResponse()).output_text).toBe('Hello');
  });

  test("a refusal after the first ping makes Anthropic's SDK throw it", async () => {
    const held = holdNextCall(engine);
    const stream = new Anthropic({ baseURL: gateway.url, apiKey: 'k', authToken: null }).messages.stream(ASK);
    await stream.emitted('connect');
    replyJson((await held).response, 400, { error: { type: 'exceed_context_size_error', message: 'too big' } });
    await expect(stream.finalMessage()).rejects.toThrow('prompt is too long');
  });
});
