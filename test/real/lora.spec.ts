import {
  eventually,
  runTurnout,
  type Server,
  type Service,
  sleep,
  startLlama,
  startSplitGateway,
  useSandbox,
} from '@turnout/test-support';
import fc from 'fast-check';
import { addWorker, call, QUICK, read } from '../e2e/workers/admin';

const sandbox = useSandbox('suite');
const MODELS = ['tiny', 'lora-a', 'tiny:lora-b'];
const messages = [{ role: 'user', content: 'The same long prompt, so that a slot has a cache to leak. '.repeat(4) }];
const GREEDY = { messages, temperature: 0, max_tokens: 24 };

const withAdapters =
  (extra: string[] = []) =>
  (dir: string) => [
    ...['--slot-save-path', dir, '--lora-scaled', `${dir}/lora-a.gguf:0,${dir}/lora-b.gguf:0`],
    ...extra,
  ];
const textOf = async (reply: Response) => (await reply.json()).choices[0].message.content;
const post = (engine: Server, path: string, body: object) =>
  fetch(engine.url + path, { method: 'POST', body: JSON.stringify(body) });

let engine: Server;
let gateway: Service;
let path: string;
/** What each of MODELS gives from the engine itself, with no cache. */
const alone = [];

const direct = async (lora: object[]) =>
  textOf(await post(engine, '/v1/chat/completions', { ...GREEDY, lora, cache_prompt: false }));
const through = async (model: string, fields = {}) => textOf(await gateway.chat({ model, ...GREEDY, ...fields }));
const scales = async () => (await (await fetch(`${engine.url}/lora-adapters`)).json()).map(({ scale }) => scale);

beforeAll(async () => {
  engine = await startLlama(sandbox, { slots: 2, slotTokens: 16_384, args: withAdapters() });
  for (const lora of [
    { id: 0, scale: 0 },
    { id: 0, scale: 1 },
    { id: 1, scale: 1 },
  ])
    alone.push(await direct([lora]));
  gateway = (await startSplitGateway(sandbox, QUICK)).ingress;
  path = `/workers/${await addWorker(gateway, { url: engine.url })}/lora-adapters`;
  await eventually(async () => expect((await read(gateway, path)).state).toBe('known'));
});

it('adopts the engine as it is', async () => {
  expect(new Set(alone).size).toBe(3);
  expect(await gateway.workers()).toMatchObject([{ runtime_type: 'llamacpp', cache_tokens: 32_768 }]);
  expect((await read(gateway, path)).adapters).toMatchObject([
    { id: 0, name: 'lora-a', scale: 0 },
    { id: 1, name: 'lora-b', scale: 0 },
  ]);
  expect(await scales()).toEqual([0, 0]);
  await eventually(async () => expect((await read(gateway, '/get_loads')).workers).toMatchObject([{ load: 0 }]));
});

it('would get wrong text from the engine without the guard', async () => {
  await post(engine, '/v1/chat/completions', { ...GREEDY, id_slot: 0, lora: [{ id: 0, scale: 1 }] });
  expect(await textOf(await post(engine, '/v1/chat/completions', { ...GREEDY, id_slot: 0 }))).not.toBe(alone[0]);
  expect(await call(gateway, 'POST', '/flush_cache')).toMatchObject({ status: 200, body: { workers_flushed: 1 } });
  expect((await (await gateway.chat({ model: 'tiny', ...GREEDY })).json()).timings.cache_n).toBe(0);
});

it('gives the base and each adapter their own text, in any order, API and overlap', async () => {
  const ask = {
    chat: (model: string) => through(model),
    emptyList: (model: string) => through(model, { lora: [] }),
    messages: async (model: string) =>
      (await (await gateway.post('/v1/messages', { model, ...GREEDY })).json()).content[0].text,
    async responses(model: string) {
      const body = { model, input: messages[0].content, temperature: 0, max_output_tokens: GREEDY.max_tokens };
      return (await (await gateway.post('/v1/responses', body)).json()).output[0].content[0].text;
    },
  };
  const request = fc.tuple(fc.constantFrom(0, 1, 2), fc.constantFrom(...Object.keys(ask)));
  for (const burst of fc.sample(fc.array(request, { minLength: 1, maxLength: 4 }), { numRuns: 60, seed: 7 })) {
    const texts = await Promise.all(burst.map(([model, api]) => ask[api](MODELS[model])));
    expect([burst, texts]).toEqual([burst, burst.map(([model]) => alone[model])]);
  }
});

it("lists the adapters in full while a 16,000-token prefill blocks the engine's own list", async () => {
  let prefilling = true;
  const prefill = gateway.post('/v1/completions', { model: 'lora-a', prompt: 'x'.repeat(16_000), max_tokens: 1 });
  void prefill.finally(() => (prefilling = false));
  let answersWhileBlocked = 0;
  while (prefilling) {
    let blocked = true;
    const own = fetch(`${engine.url}/lora-adapters`).finally(() => (blocked = false));
    await sleep(100);
    expect(await read(gateway, '/lora-adapters')).toMatchObject([{ name: 'lora-a' }, { name: 'lora-b' }]);
    if (blocked) answersWhileBlocked++;
    await own;
  }
  expect((await (await prefill).json()).usage.prompt_tokens).toBe(16_000);
  expect(answersWhileBlocked).toBeGreaterThan(0);
  expect(await gateway.workers()).toMatchObject([{ status: 'ready' }]);
});

it('scales one adapter without touching the other, retires it and brings it back', async () => {
  await post(engine, '/lora-adapters', [{ id: 1, scale: 1 }]);
  await eventually(async () =>
    expect((await read(gateway, path)).adapters).toMatchObject([{ scale: 0 }, { scale: 1 }]),
  );
  expect((await call(gateway, 'POST', path, { name: 'lora-a', scale: 0.5 })).status).toBe(200);
  expect(await scales()).toEqual([0.5, 1]);
  const halved = await direct([{ id: 0, scale: 0.5 }]);
  expect(halved).not.toBe(alone[1]);
  expect([await through('lora-a'), await through('tiny')]).toEqual([halved, alone[0]]);

  await call(gateway, 'DELETE', `${path}/lora-a`);
  await eventually(async () =>
    expect((await read(gateway, path)).adapters).toMatchObject([{ status: 'retired', scale: 0 }, {}]),
  );
  expect([await scales(), (await gateway.chat({ model: 'lora-a' })).status]).toEqual([[0, 1], 404]);
  await call(gateway, 'POST', path, [{ id: 0 }]);
  expect(await through('lora-a')).toBe(alone[1]);
  expect((await call(gateway, 'POST', path, { name: 'c', path: 'c.gguf' })).body.error.message).toContain(
    'only at start',
  );
});

it('has the doctor find a host cache that crosses adapters, and only that one', async () => {
  const leaky = await startLlama(sandbox, { slots: 2, args: withAdapters(['--cache-ram', '64']) });
  const doctor = async ({ url }: Server) =>
    (await runTurnout(['doctor', '--data-dir', sandbox.dir(), '--worker-urls', url])).stdout;
  expect(await doctor(leaky)).toMatch(/--cache-ram 0.*8192 tokens/s);
  expect(await doctor(engine)).toMatch(/llamacpp, tiny\n {5}- tiny has a context window[^\n]*\n$/);
});
