import {
  answerChat,
  collectEvents,
  eventually,
  replyJson,
  type Service,
  startScriptedEngine,
  startSplitGateway,
  useSandbox,
} from '@turnout/test-support';
import { startSglang, startVllm } from '../../support/runtime-stand-ins';
import { addWorker, call, heldStream, QUICK, read, untilProbed } from './admin';

const sandbox = useSandbox('suite');
let gateway: Service;
let events;

beforeAll(async () => {
  const { ingress, nats } = await startSplitGateway(sandbox, QUICK);
  gateway = ingress;
  events = await collectEvents(sandbox, nats, 'turnout.events.lora.>');
});

async function adopt(engine: { url: string }, spec = {}) {
  const id = await addWorker(gateway, { url: engine.url, ...spec });
  return { id, path: `/workers/${id}/lora-adapters` };
}

const adaptersAre = (path: string, expected: object[]) =>
  eventually(async () => expect(await read(gateway, path)).toMatchObject({ state: 'known', adapters: expected }));

it('adopts, loads, routes to and follows the adapters of vLLM', async () => {
  const [plain, engine] = [await startVllm(sandbox, { model: 'base' }), await startVllm(sandbox, { model: 'base' })];
  engine.adapters.set('sql', '/adapters/sql');
  const [, { id, path }] = await Promise.all([adopt(plain), adopt(engine)]);
  await adaptersAre(path, [{ id: 0, name: 'sql', path: '/adapters/sql', scale: 1, task_name: '', prompt_prefix: '' }]);
  expect(engine.requests).toEqual([]);

  const loaded = await call(gateway, 'POST', path, { lora_name: 'team/poet', lora_path: '/adapters/poet' });
  expect(loaded).toMatchObject({ status: 200, body: { adapters: [{ name: 'sql' }, { id: 1, name: 'team/poet' }] } });
  for (const model of ['team/poet', 'base:team/poet', 'sql', 'base:sql']) {
    const reply = await gateway.chat({ model });
    expect([reply.status, reply.headers.get('x-turnout-worker')]).toEqual([200, id]);
    expect(engine.requests.at(-1).body.model).toBe(model.replace('base:', ''));
  }
  expect((await read(gateway, '/v1/models')).data.map(({ id }) => id)).toEqual(
    expect.arrayContaining(['base', 'base:sql', 'sql']),
  );

  engine.adapters.delete('sql');
  await adaptersAre(path, [{ id: 1, name: 'team/poet' }]);
  expect((await gateway.chat({ model: 'sql' })).status).toBe(404);
  expect(await read(gateway, '/lora-adapters')).toMatchObject([{ name: 'team/poet', worker_id: id }]);
  const announced = () => events.filter(({ data }) => data.worker_id === id).map(({ data }) => data.adapters.length);
  await eventually(() => expect(announced()).toEqual([1, 2, 1]));

  expect([200, 202]).toContain((await call(gateway, 'DELETE', `${path}/team/poet`)).status);
  await adaptersAre(path, []);
  expect(engine.adapters.size).toBe(0);
});

it('stops routing to a retired adapter at once, and unloads it only after its last stream', async () => {
  const engine = await startSglang(sandbox, { model: 'sg' });
  const { path } = await adopt(engine);
  await call(gateway, 'POST', path, { name: 'slow', path: '/adapters/slow' });
  await gateway.post('/generate', { model: 'slow', text: 'Hi' });
  expect(engine.requests.at(-1).body).toEqual({ model: 'sg', text: 'Hi', lora_path: 'slow' });

  const held = heldStream();
  engine.onInference = held.onPost;
  const stream = await gateway.chat({ model: 'slow', stream: true });
  expect(engine.requests.at(-1).body.model).toBe('sg:slow');
  engine.onInference = answerChat;
  expect(await call(gateway, 'DELETE', `${path}/slow`)).toMatchObject({
    status: 202,
    body: { adapters: [{ status: 'retiring' }] },
  });
  expect([(await gateway.chat({ model: 'slow' })).status, (await gateway.chat({ model: 'sg' })).status]).toEqual([
    404, 200,
  ]);
  expect(engine.adapters.has('slow')).toBe(true);
  held.finish();
  expect(await stream.text()).toContain('[DONE]');
  await adaptersAre(path, []);
  expect(engine.adapters.size).toBe(0);
});

it('refuses what an engine cannot do, and leaves its adapters in use', async () => {
  const [locked, open] = [
    await startVllm(sandbox, { model: 'locked', adminRoutes: false }),
    await startVllm(sandbox, { model: 'open' }),
  ];
  for (const engine of [locked, open]) engine.adapters.set('twin', '/adapters/twin');
  const [{ path }, { path: openPath }, { path: genericPath }] = await Promise.all([
    adopt(locked),
    adopt(open),
    adopt(await startScriptedEngine(sandbox)),
  ]);
  const refusals = [
    ['POST', path, { name: 'new', path: '/new' }, 400, 'VLLM_ALLOW_RUNTIME_LORA_UPDATING'],
    ['DELETE', `${path}/twin`, undefined, 400, 'VLLM_ALLOW_RUNTIME_LORA_UPDATING'],
    ['POST', path, { name: 'twin', scale: 0.5 }, 400, 'scale that it was trained with'],
    ['POST', openPath, { name: 'new', path: '/missing' }, 400, 'No adapter found'],
    ['POST', openPath, { name: 'twin', path: '/other' }, 400, 'retire it first'],
    ['POST', path, { scale: 1 }, 400, 'name, id or path'],
    ['DELETE', `${path}/nobody`, undefined, 404, 'no adapter'],
    ['POST', genericPath, { name: 'new', path: '/new' }, 400, 'this worker is generic'],
  ] as const;
  for (const [method, url, body, status, message] of refusals) {
    const reply = await call(gateway, method, url, body);
    expect([reply.status, reply.body.error?.message]).toEqual([status, expect.stringContaining(message)]);
  }
  expect(await read(gateway, genericPath)).toMatchObject({ state: 'unsupported', adapters: null });
  await eventually(async () => expect((await gateway.chat({ model: 'locked:twin' })).status).toBe(200));
  expect((await (await gateway.chat({ model: 'twin' })).json()).error.message).toMatch(
    /locked:twin.*open:twin|open:twin.*locked:twin/,
  );
});

it('answers without waiting for an engine that never lists its adapters, and never with an empty list', async () => {
  const engine = await startScriptedEngine(sandbox);
  engine.routes['/v1/models'] = { data: [{ id: 'mute', owned_by: 'llamacpp' }] };
  const unanswered = [];
  const hang = (response) => void unanswered.push(response);
  engine.routes['/lora-adapters'] = hang;
  // A read that waited for the engine would wait for an hour.
  const { id, path } = await adopt(engine, { health: { timeout_secs: 3600 } });
  expect(await read(gateway, path)).toMatchObject({ state: 'unknown', adapters: null, observed_at: null });
  expect(await call(gateway, 'GET', '/lora-adapters')).toMatchObject({
    status: 503,
    body: { error: { code: 'adapters_unknown' } },
  });
  expect((await gateway.chat({ model: 'mute:a' })).headers.get('x-turnout-error')).toBe('adapters_unknown');
  expect((await gateway.chat({ model: 'mute' })).status).toBe(200);
  expect(engine.requests[0].body.lora).toEqual([{ id: 0, scale: 0 }]);
  expect(unanswered).toHaveLength(1);

  const alora = { alora_invocation_string: '<go>', alora_invocation_tokens: [7] };
  const listed = [
    { id: 0, path: 'C:\\loras\\a.gguf', scale: 0, task_name: 'check', prompt_prefix: 'Check: ', ...alora },
  ];
  await call(gateway, 'PATCH', `/workers/${id}`, { health: { timeout_secs: 1 } });
  // A poll that followed an earlier probe would still wait for an hour.
  await untilProbed(engine, 2);
  replyJson(unanswered[0], 200, listed);
  const adapters = [{ ...listed[0], name: 'a' }];
  await eventually(async () => expect(await read(gateway, path)).toMatchObject({ state: 'stale', adapters }));
  expect(await read(gateway, '/lora-adapters')).toContainEqual(
    expect.objectContaining({ ...listed[0], worker_id: id }),
  );
  expect((await read(gateway, path)).warnings).toEqual([expect.stringContaining('--cache-ram 0')]);
  expect((await gateway.chat({ model: 'a' })).status).toBe(200);
});
