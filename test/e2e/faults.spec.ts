// Faults that other gateways have had, on separate processes and a real nats-server.
import {
  answerChat,
  chatChunk,
  collectEvents,
  configFile,
  eventually,
  replyJson,
  sleep,
  sseEvent,
  startEvents,
  startScriptedEngine,
  startSplitGateway,
  USAGE,
  useSandbox,
} from '@turnout/test-support';
import { once } from 'node:events';
import { request as httpRequest } from 'node:http';
import OpenAI from 'openai';

const ENGINE_KEY = 'marker-engine-key';
const sandbox = useSandbox('suite');
let engines, gateway, ingress, events;

beforeAll(async () => {
  engines = [await startScriptedEngine(sandbox), await startScriptedEngine(sandbox)];
  const config = configFile(sandbox, {
    workers: engines.map(({ url }) => ({ url, api_key: ENGINE_KEY })),
    model_aliases: { 'gpt-*': 'm' },
    forward_headers: ['X-Tenant'],
    log_level: 'debug',
    cb_failure_threshold: 1000,
  });
  gateway = await startSplitGateway(sandbox, ['--config', config]);
  events = await collectEvents(sandbox, gateway.nats, 'turnout.events.request.*');
  ingress = await gateway.ingress.ready(2);
});

afterEach(async () => {
  for (const engine of engines) engine.reset();
  // However a request ended, nothing of it is left.
  await eventually(async () => {
    expect((await ingress.workers()).map(({ load }) => load)).toEqual([0, 0]);
    expect(await ingress.metric('turnout_buffered_request_bytes')).toBe(0);
    expect(await gateway.adapter.metric('turnout_engine_calls_in_flight')).toBe(0);
  });
});

const script = (onPost) => engines.forEach((engine) => (engine.onPost = onPost));
const received = () => engines.flatMap(({ requests }) => requests);
const eventOf = (response) =>
  eventually(() => {
    const found = events.filter(({ id }) => id === response.headers.get('x-request-id'));
    expect(found).toHaveLength(1);
    return found[0];
  });

async function readWithSdk() {
  const client = new OpenAI({ baseURL: `${ingress.url}/v1`, apiKey: 'none', maxRetries: 0 });
  const { data, response } = await client.chat.completions
    .create({ model: 'm', messages: [], stream: true })
    .withResponse();
  const result = { text: '', error: undefined, response };
  try {
    for await (const chunk of data) result.text += chunk.choices[0].delta.content;
  } catch (error) {
    result.error = error;
  }
  return result;
}

describe('streams', () => {
  it('passes split characters, CRLF, comments and bare "data:" unchanged, and still finds the usage', async () => {
    const crlf = (text) => text.replaceAll('\n', '\r\n').replace('data: ', 'data:');
    const visible = [chatChunk('你好🙂'), ': ping\n\n', chatChunk('!', 'stop')].map(crlf).join('');
    const done = crlf(sseEvent('[DONE]'));
    script(async ({ response }) => {
      startEvents(response);
      for (const byte of Buffer.from(visible + crlf(sseEvent({ choices: [], usage: USAGE })) + done)) {
        await new Promise((resolve) => response.write(Buffer.of(byte), () => setImmediate(resolve)));
      }
      response.end();
    });
    const response = await ingress.chat({ stream: true });
    expect(await response.text()).toBe(visible + done);
    expect(await eventOf(response)).toMatchObject({
      type: 'turnout.request.completed',
      data: { input_tokens: 12, cached_tokens: 4, output_tokens: 2, ttft_ms: expect.any(Number) },
    });
  });

  it('ends a stream after its closing event, though the engine leaves the reply open', async () => {
    script(({ response }) => startEvents(response).write(chatChunk('a', 'stop') + sseEvent('[DONE]')));
    const response = await ingress.chat({ stream: true });
    expect(await response.text()).toBe(chatChunk('a', 'stop') + sseEvent('[DONE]'));
    expect((await eventOf(response)).type).toBe('turnout.request.completed');
  });

  it('keeps the usage chunk for a client that asked for it', async () => {
    const response = await ingress.chat({ stream: true, stream_options: { include_usage: true } });
    expect(await response.text()).toContain('"prompt_tokens":12');
  });

  it.each([
    ['the socket closes', (response) => response.socket.end()],
    ['the reply ends', (response) => response.end()],
  ])('ends with an error, and repeats nothing, when %s in mid-answer', async (_how, die) => {
    const tool = sseEvent({ choices: [{ delta: { content: 'b', tool_calls: [{ index: 0, id: 't' }] } }] });
    script(({ response }) => startEvents(response).write(`${chatChunk('a')}${tool}data: {"torn`, () => die(response)));
    const { text, error, response } = await readWithSdk();
    expect([text, error.code, received().length]).toEqual(['ab', 'upstream_failed', 1]);
    expect((await eventOf(response)).type).toBe('turnout.request.failed');
  });

  it("ends a dead Messages stream with Anthropic's error event", async () => {
    script(({ response }) => startEvents(response).end('event: ping\ndata: {"type":"ping"}\n\n'));
    const text = await (await ingress.post('/v1/messages', { model: 'm', stream: true, messages: [] })).text();
    expect(text).toMatch(/\n\nevent: error\ndata: {"type":"error","error":{"type":"api_error".*\n\n$/);
  });

  it('passes on an error inside a stream, and records a failure', async () => {
    const failure = sseEvent({ error: { message: 'out of memory' } });
    script(({ response }) => startEvents(response).end(chatChunk('a') + failure + sseEvent('[DONE]')));
    const { text, error, response } = await readWithSdk();
    expect([text, error.message]).toEqual(['a', 'out of memory']);
    expect((await eventOf(response)).type).toBe('turnout.request.failed');
  });

  it("turns a first event that is the client's error into its status, with no retry", async () => {
    const body = { error: { message: 'maximum context length exceeded', code: 400 } };
    script(({ response }) => startEvents(response).end(`: ping\n\n${sseEvent(body)}`));
    const response = await ingress.chat({ stream: true });
    expect([response.status, received().length]).toEqual([400, 1]);
    expect((await response.json()).error).toEqual({ ...body.error, code: 'context_length_exceeded' });
  });
});

describe('retries', () => {
  it.each([
    ['a reset', false, ({ response }) => response.destroy()],
    ['a 500', false, ({ response }) => replyJson(response, 500, {})],
    ['half a body', false, ({ response }) => response.write('{"id":', () => response.destroy())],
    ['only headers', true, ({ response }) => startEvents(response).write(': ping\n\n', () => response.destroy())],
  ])('go to the other worker after %s', async (_what, stream, fail) => {
    script((request) => (received().length === 1 ? fail(request) : answerChat(request)));
    const response = await ingress.chat({ stream });
    expect([response.status, await response.text()]).toEqual([200, expect.stringContaining('Hel')]);
    expect(engines.map(({ requests }) => requests.length)).toEqual([1, 1]);
  });

  it("leave an engine's 4xx as it is", async () => {
    script(({ response }) => response.writeHead(422, { 'x-engine': 'yes' }).end('{ "detail" : 1.0 }'));
    const response = await ingress.chat();
    expect([response.status, await response.text(), received().length]).toEqual([422, '{ "detail" : 1.0 }', 1]);
    expect(response.headers.get('x-engine')).toBe('yes');
  });

  it("end in a 502 with the engine's words and a retry hint", async () => {
    script(({ response }) => replyJson(response, 500, { error: { message: 'CUDA error' } }));
    const response = await ingress.chat();
    expect([response.status, (await response.json()).error.message]).toEqual([
      502,
      'the engine answered 500: CUDA error',
    ]);
    expect(Object.fromEntries(response.headers)).toMatchObject({
      'x-turnout-error': 'upstream_failed',
      'retry-after': '1',
    });
  });
});

describe('clients that leave or lag', () => {
  it.each([
    ['a whole reply', false, () => {}],
    ['the first token', true, ({ response }) => startEvents(response).flushHeaders()],
    ['the next token', true, ({ response }) => startEvents(response).write(chatChunk('a'))],
  ])('closes the engine connections of 100 clients that were waiting for %s', async (_what, stream, stall) => {
    script(stall);
    const before = events.length;
    const leaving = Array.from({ length: 100 }, () => new AbortController());
    for (const { signal } of leaving)
      ingress
        .chat({ stream }, { signal })
        .then((r) => r.text())
        .catch(() => {});
    await eventually(() => expect(received()).toHaveLength(100));
    for (const client of leaving) client.abort();
    await eventually(() => expect(received().filter(({ aborted }) => aborted)).toHaveLength(100));
    await eventually(() =>
      expect(events.slice(before).filter(({ type }) => type.endsWith('cancelled'))).toHaveLength(100),
    );
  });

  it('stops reading from the engine while its client does not read, and serves others meanwhile', async () => {
    const [chunk, chunkCount] = [chatChunk('x'.repeat(2 ** 14)), 4096];
    let sentCount = 0;
    script(async (request) => {
      if (!request.body.stream) return answerChat(request);
      startEvents(request.response);
      for (; sentCount < chunkCount; sentCount++)
        if (!request.response.write(chunk)) await once(request.response, 'drain');
      request.response.end(sseEvent('[DONE]'));
    });
    const call = httpRequest(`${ingress.url}/v1/chat/completions`, { method: 'POST' }).end('{"stream":true}');
    const [reply] = await once(call, 'response');
    await eventually(async () => {
      const seen = sentCount;
      await sleep(500);
      expect(sentCount).toBe(seen);
    });
    // What did get out of the engine sits in the kernel's socket buffers.
    expect(sentCount).toBeLessThan(chunkCount / 2);
    expect((await ingress.chat()).status).toBe(200);
    let byteCount = 0;
    for await (const bytes of reply) byteCount += bytes.length;
    expect(byteCount).toBe(chunk.length * chunkCount + sseEvent('[DONE]').length);
  });
});

describe('what reaches the engine', () => {
  it('is byte for byte what was sent, but for the alias', async () => {
    const body = (model) =>
      `{ "seed":9007199254740993,"model": "${model}",\n"enable_thinking":false,"p":1.50,"s":"\\u00e9"}`;
    await ingress.post('/v1/chat/completions?beta=true', body('gpt-4o'));
    expect([received()[0].url, received()[0].raw.toString()]).toEqual(['/v1/chat/completions?beta=true', body('m')]);
  });

  it('has the allowed headers and the worker key, and no others of the client', async () => {
    const traceparent = `00-${'a'.repeat(32)}-${'b'.repeat(16)}-01`;
    const others = { authorization: 'Bearer client', 'x-api-key': 'client', cookie: 'client', 'x-other': 'client' };
    await ingress.chat({}, { headers: { traceparent, 'x-tenant': 'acme', ...others } });
    const { headers } = received()[0];
    expect(headers).toMatchObject({ traceparent, 'x-tenant': 'acme', authorization: `Bearer ${ENGINE_KEY}` });
    expect(JSON.stringify(headers)).not.toContain('client');
  });

  it('may be 20 MB on a default nats-server, as may the reply', async () => {
    script(({ raw, response }) => response.end(raw));
    const body = JSON.stringify({ model: 'm', messages: [{ role: 'user', content: 'é'.repeat(10e6) }] });
    expect((await (await ingress.post('/v1/chat/completions', body)).text()) === body).toBe(true);
  });
});

describe('bad input', () => {
  it.each([
    ['malformed JSON', '{"model":"m",}', 400, 'invalid_request', 'unexpected character at byte 13'],
    ['absurd nesting', `{"a":${'['.repeat(1e6)}`, 400, 'invalid_request', 'nested more than 256 levels'],
    ['an unknown model', '{"model":"nope"}', 404, 'model_not_found', '"nope"; the models are m'],
    ['a body over 64 MiB', ' '.repeat(2 ** 26 + 1), 413, 'request_too_large', 'max_payload_size'],
  ])('names the cause of %s', async (_what, body, status, code, message) => {
    const response = await ingress.post('/v1/chat/completions', body);
    expect([response.status, response.headers.get('x-should-retry')]).toEqual([status, 'false']);
    expect((await response.json()).error).toMatchObject({ code, message: expect.stringContaining(message) });
    expect([(await eventOf(response)).type, received()]).toEqual(['turnout.request.rejected', []]);
  });

  it('cuts off a chunked body at the cap', async () => {
    const call = httpRequest(`${ingress.url}/v1/messages`, { method: 'POST' });
    call.write(Buffer.alloc(2 ** 26 + 1, ' '));
    const [reply] = await once(call, 'response');
    expect(JSON.parse((await reply.toArray()).join(''))).toMatchObject({
      type: 'error',
      error: { type: 'request_too_large' },
    });
    call.destroy();
  });
});

it('keeps the worker key and the prompt out of logs, events, metrics and errors', async () => {
  const fields = { messages: [{ role: 'user', content: 'marker-prompt' }] };
  await ingress.chat(fields);
  script(({ response, headers, body }) =>
    replyJson(response, 500, { error: `${headers.authorization} ${body.messages[0].content}` }),
  );
  const failure = await ingress.chat(fields);
  expect(await failure.text()).toContain('Bearer [key]');
  await eventOf(failure);
  const services = [ingress, gateway.discovery, gateway.adapter];
  const metrics = await Promise.all(
    services.map(async ({ metricsUrl }) => (await fetch(`${metricsUrl}/metrics`)).text()),
  );
  const told = JSON.stringify([
    events,
    metrics,
    await ingress.workers(),
    services.map(({ program }) => program.output),
  ]);
  expect(told).toContain('request failed');
  expect(told).not.toContain('marker-');
});
