import {
  answerAsAgent,
  collectEvents,
  eventually,
  expectOneResumeOf20,
  okJson,
  pauseOn,
  QUESTION,
  refusalOf,
  replyJson,
  resumeOf,
  REVIEW,
  type Service,
  sseEvent,
  startEvents,
  startRedis,
  startScriptedEngine,
  startWorkflowGateway,
  useSandbox,
  WEATHER_TOOL,
  type WorkflowGateway,
} from '@turnout/test-support';
import OpenAI from 'openai';

const sandbox = useSandbox('suite');
const acme = { headers: { authorization: 'Bearer acme-key' } };
const admin = { authorization: 'Bearer admin-key' };
let gateway: WorkflowGateway, one: Service, two: Service, events, collector, sdk: OpenAI;

beforeAll(async () => {
  const redis = await startRedis(sandbox);
  collector = await startScriptedEngine(sandbox);
  collector.onPost = ({ response }) => replyJson(response, 200, {});
  const settings = {
    redis: redis.url,
    admin_key: 'admin-key',
    tenants: ['acme', 'rival'].map((id) => ({ id, api_key: `${id}-key` })),
    model_aliases: { 'gpt-4o': 'review', 'rev*': 'writer' },
    workflows: {
      review: REVIEW,
      pair: { roles: [{ name: 'pair', models: ['caller', 'caller'] }] },
      closer: { roles: [{ name: 'author', models: ['writer'] }], final: { model: 'caller' } },
      wordy: { roles: [...REVIEW.roles].reverse() },
    },
  };
  const env = { OTEL_EXPORTER_OTLP_ENDPOINT: collector.url, OTEL_BSP_SCHEDULE_DELAY: '100' };
  gateway = await startWorkflowGateway(sandbox, settings, { env });
  one = gateway.ingress;
  [two] = await Promise.all([gateway.startIngress(), gateway.startState(), gateway.startState()]);
  events = await collectEvents(sandbox, gateway.nats);
  sdk = new OpenAI({ baseURL: `${two.url}/v1`, apiKey: 'acme-key', maxRetries: 0 });
});
beforeEach(() => gateway.resetEngine());

const sentToEngine = () => gateway.engine.requests.map(({ body }) => body);
const streamed = (request) => sdk.chat.completions.stream({ ...request, stream_options: { include_usage: true } });

it('lists workflows and their aliases as models', async () => {
  expect((await sdk.models.list()).data.map(({ id }) => id)).toEqual(
    expect.arrayContaining(['writer', 'review', 'gpt-4o']),
  );
  expect(await sdk.models.retrieve('review')).toMatchObject({ id: 'review', owned_by: 'turnout' });
  expect((await pauseOn(one, { model: 'gpt-4o' }, acme)).model).toBe('gpt-4o');
  expect(await refusalOf(one.post('/v1/embeddings', { model: 'review', input: 'x' }, acme))).toBe(
    '400 invalid_request',
  );
});

it('pauses on one ingress and resumes on another, with usage that adds up and an event for each turn', async () => {
  const pause = await pauseOn(one, {}, acme);
  expect(pause.choices[0].finish_reason).toBe('tool_calls');
  const answer = await okJson(two.chat(resumeOf(pause), acme));
  expect([pause.usage.total_tokens, answer.usage.total_tokens]).toEqual([12, 36]);
  expect(answer.flow.responses.map(({ agent }) => agent)).toEqual(['author:0:caller', 'critic:0:writer']);
  expect(sentToEngine()[1].messages.at(-1)).toEqual({ role: 'tool', tool_call_id: 'call_1', content: 'sunny' });

  const ofRun = () => events.filter(({ data }) => data.run_id === pause.flow.run_id);
  await eventually(() =>
    expect(
      ofRun()
        .map(({ type }) => type.split('.')[2])
        .sort(),
    ).toEqual(['completed', 'paused', 'resumed', 'started']),
  );
  const resumed = ofRun().find(({ type }) => type.endsWith('resumed'));
  const inner = events.filter(({ data }) => data.parent_request_id === resumed.data.request_id);
  expect(inner.map(({ data }) => [data.tenant, data.input_tokens])).toEqual(Array(3).fill(['acme', 10]));
  expect(JSON.stringify(events)).not.toMatch(/weather|sunny|spoken/);
});

it('answers 20 identical resumes over two ingresses and two replicas once', () =>
  expectOneResumeOf20(gateway, [one, two], acme));

it('names missing results, keeps the pause, and refuses other results once it is settled', async () => {
  const pause = await pauseOn(one, { model: 'pair' }, acme);
  const whole = resumeOf(pause);
  const partial = await two.chat({ ...whole, messages: whole.messages.slice(0, -1) }, acme);
  const { error } = await partial.json();
  expect([partial.status, error.code]).toEqual([400, 'tool_results_incomplete']);
  expect(error.message).toContain(whole.messages.at(-1).tool_call_id);

  const answer = await okJson(two.chat(whole, acme));
  const reordered = [...whole.messages.slice(0, 2), ...whole.messages.slice(2).reverse()];
  expect(await okJson(one.chat({ ...whole, messages: reordered }, acme))).toEqual(answer);
  expect(await refusalOf(one.chat(resumeOf(pause, 'rainy'), acme))).toBe('409 workflow_already_resumed');
});

it('binds a pause and its reply to their tenant', async () => {
  const resume = resumeOf(await pauseOn(one, {}, acme));
  const asRival = () => refusalOf(two.chat(resume, { headers: { authorization: 'Bearer rival-key' } }));
  expect(await asRival()).toBe('404 workflow_not_found');
  await okJson(two.chat(resume, acme));
  expect(await asRival()).toBe('404 workflow_not_found');
});

it("passes on an engine's refusal, and keeps the pause through that and an abandoned resume", async () => {
  const resume = resumeOf(await pauseOn(one, {}, acme));
  const refusal = { error: { message: 'bad schema', type: 'invalid_request_error' } };
  gateway.engine.onPost = ({ response }) => replyJson(response, 422, refusal);
  const refused = await two.chat(resume, acme);
  expect([refused.status, await refused.json()]).toEqual([422, refusal]);

  const [held, leave] = [gateway.holdNextCall(), new AbortController()];
  two.chat(resume, { ...acme, signal: leave.signal }).catch(() => undefined);
  const call = await held;
  leave.abort();
  await eventually(() => expect(call.aborted).toBe(true));
  expect((await okJson(one.chat(resume, acme))).choices[0].finish_reason).toBe('stop');
});

it('pauses and resumes a conversation of 1 MB that the client edits, and keeps its big integers', async () => {
  const long = (word: string) => [{ role: 'user', content: `${word} `.repeat(250_000) }];
  const pause = await pauseOn(one, { messages: long('first') }, acme);
  const body = JSON.stringify(resumeOf(pause, 'sunny', long('later'))).replace('{', '{"seed":9007199254740993,');
  await okJson(two.post('/v1/chat/completions', body, acme));
  expect(sentToEngine()[1].messages[0]).toEqual(long('later')[0]);
  expect(gateway.engine.requests[1].raw.includes('"seed":9007199254740993')).toBe(true);
});

it('stores a state and a reply that outgrow a NATS message, and refuses a state over its cap', async () => {
  // Each quote is escaped twice on the bus, so this state is under its cap and over 1 MiB there.
  const quotes = '"'.repeat(261_000);
  gateway.engine.onPost = (request) => answerAsAgent(request, quotes);
  const resume = resumeOf(await pauseOn(one, { model: 'wordy' }, acme));
  const answer = await okJson(two.chat(resume, acme));
  expect(answer.choices[0].message.content).toBe(quotes);
  expect(await okJson(one.chat(resume, acme))).toEqual(answer);

  gateway.engine.onPost = (request) => answerAsAgent(request, 'x'.repeat(2 ** 21));
  expect(await refusalOf(one.chat({ model: 'wordy' }, acme))).toBe('413 workflow_state_too_large');
});

it('lists and deletes pauses for the admin alone, without prompt text', async () => {
  const pause = await pauseOn(one, {}, acme);
  const listing = await okJson(two.get('/workflows/paused', admin));
  const listed = listing.data.find(({ run_id }) => run_id === pause.flow.run_id);
  expect(listed).toMatchObject({ workflow: 'review', tenant: 'acme', status: 'paused', pending_tool_calls: 1 });
  expect(JSON.stringify(listing)).not.toMatch(/weather|Oslo/);
  expect((await two.get('/workflows/paused', acme.headers)).ok).toBe(false);
  expect(await refusalOf(two.get('/workflows/paused?limit=0', admin))).toBe('400 invalid_request');

  const remove = () => fetch(`${two.url}/workflows/paused/${listed.id}`, { method: 'DELETE', headers: admin });
  await okJson(remove());
  expect(await refusalOf(remove())).toBe('404 workflow_not_found');
  expect(await refusalOf(one.chat(resumeOf(pause), acme))).toBe('404 workflow_not_found');
});

describe('a stream', () => {
  it("carries the final agent's tool calls, its answer, and the stored reply", async () => {
    const pause = await streamed({
      model: 'closer',
      messages: [QUESTION],
      tools: [WEATHER_TOOL],
    }).finalChatCompletion();
    expect(pause.choices[0].message.tool_calls).toMatchObject([{ function: { arguments: '{"city":"Oslo"}' } }]);
    const answer = await streamed(resumeOf(pause)).finalChatCompletion();
    expect(answer).toMatchObject({
      choices: [{ message: { content: 'caller has spoken' } }],
      usage: { total_tokens: 12 },
    });
    expect(await streamed(resumeOf(pause)).finalChatCompletion()).toEqual(answer);
    expect(gateway.engine.requests).toHaveLength(3);
  });

  it('is kept alive, and then has the answer as the engine writes it', async () => {
    const step = gateway.holdNextCall();
    const reply = await one.chat({ model: 'closer', stream: true }, acme);
    const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
    let text = '';
    const readUntil = async (part: string) => {
      while (!text.includes(part)) {
        const { value, done } = await reader.read();
        if (done) throw new Error(`the stream ended with ${text}`);
        text += value;
      }
    };
    await readUntil(': keep-alive\n\n');
    const stepCall = await step;
    const final = gateway.holdNextCall();
    answerAsAgent(stepCall);
    const { response } = await final;
    startEvents(response).write(sseEvent({ choices: [{ delta: { content: 'So far' } }] }));
    await readUntil('So far');
    response.end(sseEvent({ choices: [{ delta: {}, finish_reason: 'length' }] }) + sseEvent('[DONE]'));
    await readUntil('[DONE]');
    expect(text).toContain('"finish_reason":"length"');
  });

  it('ends with an error when the answer breaks off, and can be resumed again', async () => {
    const resume = resumeOf(await pauseOn(one, { model: 'closer' }, acme));
    gateway.engine.onPost = ({ response }) =>
      startEvents(response).end(
        sseEvent({ choices: [{ delta: { content: 'So' } }] }) + sseEvent({ error: { message: 'out of memory' } }),
      );
    await expect(streamed(resume).finalChatCompletion()).rejects.toThrow('out of memory');
    gateway.resetEngine();
    expect(await streamed(resume).finalContent()).toBe('caller has spoken');
  });
});

describe('the trace', () => {
  const exported = () =>
    collector.requests
      .flatMap(({ body }) => body.resourceSpans)
      .flatMap(({ resource, scopeSpans }) => {
        const service = resource.attributes.find(({ key }) => key === 'service.name').value.stringValue;
        return scopeSpans.flatMap(({ spans }) => spans.map((span) => ({ ...span, service })));
      });
  const traceIdsAtEngine = () =>
    gateway.engine.requests.map(({ headers }) => String(headers.traceparent).split('-')[1]);

  it('is one connected tree across the pause, from ingress to Redis and the engine', async () => {
    await okJson(two.chat(resumeOf(await pauseOn(one, {}, acme)), acme));
    const [traceId] = traceIdsAtEngine();
    expect(traceIdsAtEngine()).toEqual(Array(4).fill(traceId));
    await eventually(() => {
      const spans = exported().filter((span) => span.traceId === traceId);
      const ids = new Set(spans.map(({ spanId }) => spanId));
      expect(spans.filter(({ parentSpanId }) => !ids.has(parentSpanId)).map(({ name }) => name)).toEqual([
        'chat review',
      ]);
      const named = (pattern: RegExp) => spans.filter(({ service, name }) => pattern.test(`${service} ${name}`)).length;
      const kinds = [/ingress chat review/, /invoke_workflow review/, /invoke_agent/, /send workflows/];
      expect(kinds.map(named)).toEqual([2, 2, 4, 3]);
      // A call that is slow to be answered is sent again, and each copy has its spans.
      const atRedis = spans.map(({ name }) => name).filter((name) => name.startsWith('redis '));
      expect(new Set(atRedis)).toEqual(new Set(['redis create', 'redis claim', 'redis settle']));
      expect(named(/engine-adapter/)).toBeGreaterThanOrEqual(4);
      expect(JSON.stringify(spans)).not.toMatch(/weather|sunny|acme-key/);
    });
  });

  it('links both ways to a resume that brings its own', async () => {
    const ownTraceId = 'ab'.repeat(16);
    const headers = { ...acme.headers, traceparent: `00-${ownTraceId}-${'cd'.repeat(8)}-01` };
    await okJson(two.chat(resumeOf(await pauseOn(one, {}, acme)), { headers }));
    expect(new Set(traceIdsAtEngine()).size).toBe(1);
    await eventually(() => {
      const request = exported().find(({ traceId }) => traceId === ownTraceId);
      const resume = exported().find(({ spanId }) => spanId === request.links[0].spanId);
      expect(resume).toMatchObject({
        traceId: traceIdsAtEngine()[0],
        links: [{ traceId: ownTraceId, spanId: request.spanId }],
      });
    });
  });
});
