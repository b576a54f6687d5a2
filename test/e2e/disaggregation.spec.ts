import {
  answerChat,
  chatChunk,
  configFile,
  type EngineRequest,
  eventually,
  okJson,
  replyJson,
  type ScriptedEngine,
  type Service,
  sseEvent,
  startEvents,
  startScriptedEngine,
  startService,
  startSplitGateway,
  useSandbox,
} from '@turnout/test-support';
import { startSglang } from '../support/runtime-stand-ins';

const sandbox = useSandbox('suite');
const ROLES = { sglang: 'm', sglang2: 'm', nixl: 'nixl', mooncake: 'mooncake' };
const TRANSFER = '{"do_remote_prefill":true,"remote_block_ids":[9007199254740993],"remote_port":5600}';

let ingress: Service, decode: ScriptedEngine, prefills: Record<keyof typeof ROLES, ScriptedEngine>;
const sglangPrefills = () => [prefills.sglang, prefills.sglang2];
const prefillRequests = () => Object.values(prefills).flatMap(({ requests }) => requests);
const onPrefill = (answer) => Object.values(prefills).forEach((engine) => (engine.onPost = answer));
const roomOf = ({ raw }: EngineRequest) => /"bootstrap_room":(\d+|\[[\d,]+\])/.exec(raw.toString())[1];
const refuse = (status: number) => (request) => replyJson(request.response, status, { error: { message: 'No room' } });
const hang = () => undefined;
const workerAt = async ({ url }: ScriptedEngine) => (await ingress.workers()).find((worker) => worker.url === url);

/** As SGLang does, neither side answers until the other has come to the same room. */
function meet(other: () => EngineRequest[], answer: (request: EngineRequest) => unknown = answerChat) {
  return async (request: EngineRequest) => {
    // A wait that outlived its call would fail some later test.
    await eventually(() => request.aborted || expect(other().map(roomOf)).toContain(roomOf(request)));
    answer(request);
  };
}

beforeAll(async () => {
  decode = await startScriptedEngine(sandbox, { models: ['m', 'nixl', 'mooncake'] });
  const started = Object.entries(ROLES).map(async ([role, model]) => [
    role,
    await startScriptedEngine(sandbox, { models: [model] }),
  ]);
  prefills = Object.fromEntries(await Promise.all(started));
  const vllm = { worker_type: 'prefill', runtime_type: 'vllm' };
  const workers = [
    { url: prefills.nixl.url, ...vllm },
    { url: prefills.mooncake.url, ...vllm, labels: { kv_connector: 'MooncakeConnector', kv_engine_id: 'p0' } },
  ];
  ({ ingress } = await startSplitGateway(sandbox, [
    ...['--pd-disaggregation', '--prefill', prefills.sglang.url, 9001, '--prefill', prefills.sglang2.url, 'none'],
    ...['--decode', decode.url, '--prefill-policy', 'round_robin', '--config', configFile(sandbox, { workers })],
    ...['--cb-failure-threshold', 1, '--cb-success-threshold', 1, '--retry-max-retries', 2],
  ]));
  await ingress.ready(5);
});

beforeEach(() => [decode, ...Object.values(prefills)].forEach((engine) => engine.reset()));

afterEach(() =>
  eventually(async () => expect((await ingress.workers()).map(({ load }) => load)).toEqual([0, 0, 0, 0, 0])),
);

describe("SGLang's protocol", () => {
  beforeEach(() => {
    onPrefill(meet(() => decode.requests));
    decode.onPost = meet(prefillRequests);
  });

  it("sends both sides one body at once, and gives the client decode's reply", async () => {
    const response = await ingress.chat();
    expect(response.headers.get('x-turnout-worker')).toBe((await workerAt(decode)).id);
    expect((await okJson(response)).choices[0].message.content).toBe('Hello');
    expect(await (await ingress.chat({ stream: true })).text()).toMatch(/"Hel".*"lo".*\[DONE\]/s);

    const [[withPort], [without]] = sglangPrefills().map(({ requests }) => requests);
    expect(withPort.body).toMatchObject({ bootstrap_host: '127.0.0.1', bootstrap_port: 9001 });
    expect(without.body.bootstrap_port).toBeNull();
    expect(decode.requests.map(({ raw }) => `${raw}`).sort()).toEqual([`${withPort.raw}`, `${without.raw}`].sort());
    expect(roomOf(withPort)).not.toBe(roomOf(without));
  });

  it.each([false, true])("puts prefill's input log probabilities first (stream: %s)", async (stream) => {
    const generate = (text, input_token_logprobs) => (request) => {
      const body = { text, meta_info: { finish_reason: { type: 'length' }, input_token_logprobs } };
      if (stream) startEvents(request.response).end(sseEvent(body) + sseEvent('[DONE]'));
      else replyJson(request.response, 200, body);
    };
    decode.onPost = generate('decoded', [[-3, 3]]);
    onPrefill(meet(() => decode.requests, generate('prefilled', [[-1, 1]])));
    const response = await ingress.post('/generate', { model: 'm', text: 'Hi', return_logprob: true, stream });
    const reply = JSON.parse(/{.*}/.exec(await response.text())[0]);
    expect([reply.text, reply.meta_info.input_token_logprobs.flat()]).toEqual(['decoded', [-1, 1, -3, 3]]);
  });

  it("cancels decode and passes on prefill's refusal of a bad request", async () => {
    onPrefill(meet(() => decode.requests, refuse(400)));
    decode.onPost = ({ response }) => startEvents(response).flushHeaders();
    const response = await ingress.chat({ stream: true });
    expect([response.status, await response.json()]).toEqual([400, { error: { message: 'No room' } }]);
    await eventually(() => expect(decode.requests.map(({ aborted }) => aborted)).toEqual([true]));
  });

  it('cancels both when the client leaves', async () => {
    onPrefill(hang);
    decode.onPost = hang;
    const leaving = new AbortController();
    ingress.chat({}, { signal: leaving.signal }).catch(hang);
    const legs = () => [...prefillRequests(), ...decode.requests].map(({ aborted }) => aborted);
    await eventually(() => expect(legs()).toEqual([false, false]));
    leaving.abort();
    await eventually(() => expect(legs()).toEqual([true, true]));
  });

  it('cancels prefill when decode fails, and blames decode alone', async () => {
    onPrefill(hang);
    decode.onPost = meet(prefillRequests, refuse(500));
    expect((await ingress.chat()).status).toBe(502);
    await eventually(() => expect(prefillRequests().map(({ aborted }) => aborted)).toEqual([true]));
    const blamed = (await ingress.workers()).filter(({ breaker }) => breaker !== 'closed');
    expect(blamed.map(({ url }) => url)).toEqual([decode.url]);
  });

  it.each([
    ['answers 500', refuse(500)],
    ['drops the connection', ({ response }) => response.destroy()],
    ['streams an error', ({ response }) => startEvents(response).end(sseEvent({ error: { message: 'x', code: 500 } }))],
  ])('cancels decode and tries another prefill worker when the first %s', async (_fault, fail) => {
    onPrefill(
      meet(
        () => decode.requests,
        (request) => (prefillRequests().length === 1 ? fail : answerChat)(request),
      ),
    );
    decode.onPost = (request) => decode.requests.length > 1 && meet(prefillRequests)(request);
    expect(await (await ingress.chat({ stream: true })).text()).toContain('[DONE]');
    expect(sglangPrefills().map(({ requests }) => requests.length)).toEqual([1, 1]);
    await eventually(() => expect(decode.requests.map(({ aborted }) => aborted)).toEqual([true, false]));
  });

  it('ends a started stream with an error when prefill fails under it', async () => {
    onPrefill(hang);
    decode.onPost = ({ response }) => startEvents(response).write(chatChunk('Hel'));
    const response = await ingress.chat({ stream: true });
    (await eventually(() => (expect(prefillRequests()).toHaveLength(1), prefillRequests()[0]))).response.destroy();
    expect(await response.text()).toMatch(/"error".*\(prefill\)/);
    await eventually(() => expect(decode.requests[0].aborted).toBe(true));
  });
});

describe("vLLM's protocol", () => {
  const prefilled = ({ response }) => response.end(`{"choices":[],"kv_transfer_params":${TRANSFER}}`);

  it("asks prefill for one token, then hands decode the client's request and NIXL's parameters", async () => {
    prefills.nixl.onPost = (request) => (expect(decode.requests).toEqual([]), prefilled(request));
    const fields = { model: 'nixl', stream: true, max_completion_tokens: 50, min_tokens: 9 };
    expect(await (await ingress.chat(fields)).text()).toContain('[DONE]');
    expect(prefills.nixl.requests[0].body).toMatchObject({
      stream: false,
      stream_options: null,
      max_completion_tokens: 1,
      min_tokens: 0,
      kv_transfer_params: { do_remote_decode: true, do_remote_prefill: false },
    });
    expect(decode.requests[0].body).toMatchObject(fields);
    expect(`${decode.requests[0].raw}`).toContain(`"kv_transfer_params":${TRANSFER}`);
    expect(decode.requests[0].headers['x-request-id']).toBe(prefills.nixl.requests[0].headers['x-request-id']);
  });

  it('gives both sides one Mooncake transfer id', async () => {
    await okJson(ingress.chat({ model: 'mooncake' }));
    const { transfer_id } = prefills.mooncake.requests[0].body.kv_transfer_params;
    expect(transfer_id).toMatch(/^xfer-/);
    expect(decode.requests[0].body.kv_transfer_params).toEqual({
      do_remote_decode: false,
      do_remote_prefill: true,
      transfer_id,
      remote_engine_id: 'p0',
      remote_bootstrap_addr: 'http://127.0.0.1:8998',
    });
  });

  it('skips prefill for several samples, and for embeddings', async () => {
    await okJson(ingress.chat({ model: 'nixl', n: 2 }));
    await okJson(ingress.post('/v1/embeddings', { model: 'nixl', input: 'Hi' }));
    expect([prefillRequests().length, decode.requests.length]).toEqual([0, 2]);
  });

  it.each([
    ['answers 500', refuse(500)],
    ['answers with something other than JSON', ({ response }) => response.end('<html>')],
  ])('never calls decode, and blames prefill, when that %s', async (_fault, fail) => {
    prefills.nixl.onPost = fail;
    const response = await ingress.chat({ model: 'nixl' });
    const [prefiller, decoder] = await Promise.all([prefills.nixl, decode].map(workerAt));
    expect([response.status, response.headers.get('x-turnout-worker')]).toEqual([502, prefiller.id]);
    expect([decode.requests.length, prefiller.breaker, decoder.breaker]).toEqual([0, 'open', 'closed']);
  });
});

it('asks SGLang in chat for a Messages or Responses client, since its other routes may drop the room', async () => {
  const engines = [await startSglang(sandbox), await startSglang(sandbox)];
  const gateway = await startService(sandbox, 'serve', ['--prefill', engines[0].url, '--decode', engines[1].url]);
  await gateway.ready(2);
  await okJson(
    gateway.post('/v1/messages', { model: 'm', max_tokens: 9, messages: [{ role: 'user', content: 'Hi' }] }),
  );
  await okJson(gateway.post('/v1/responses', { model: 'm', input: 'Hi' }));
  const call = { url: '/v1/chat/completions', body: { bootstrap_room: expect.any(Number) } };
  expect(engines[1].requests).toMatchObject([call, call]);
});

it('routes each side by its own policy, and is not ready with one side missing', async () => {
  const start = () => startScriptedEngine(sandbox);
  const [p1, p2, d1, d2] = await Promise.all([start(), start(), start(), start()]);
  const gateway = await startService(sandbox, 'serve', [
    ...['--prefill', p1.url, p2.url, '--decode', d1.url, d2.url, '--health-check-interval-secs', 0.1],
    ...['--prefill-policy', 'bucket', '--balance-abs-threshold', 1e9, '--decode-policy', 'round_robin'],
  ]);
  await gateway.ready(4);
  for (const chars of [10, 10, 9000, 9000]) {
    await okJson(gateway.chat({ messages: [{ role: 'user', content: 'x'.repeat(chars) }] }));
  }
  const longOnes = (engines) => engines.map(({ requests }) => requests.map(({ raw }) => raw.length > 9000));
  await eventually(() => expect(longOnes([p1, p2]).map(String).sort()).toEqual(['false,false', 'true,true']));
  expect(longOnes([d1, d2]).map(String)).toEqual(['false,true', 'false,true']);

  await Promise.all([p1.stop(), p2.stop()]);
  await eventually(async () => expect((await gateway.get('/readiness')).status).toBe(503));
  expect((await (await gateway.chat()).json()).error.message).toBe('no prefill worker is ready for the model "m"');
});
