// Engines that keep their connections open and say nothing.
import {
  answerChat,
  eventually,
  replyJson,
  sleep,
  startScriptedEngine,
  startService,
  useSandbox,
} from '@turnout/test-support';
import { call, untilProbed } from './workers/admin';

const sandbox = useSandbox('suite');
let engines, gateway;

beforeAll(async () => {
  engines = [await startScriptedEngine(sandbox), await startScriptedEngine(sandbox)];
  const flags = [
    ...['--worker-urls', ...engines.map(({ url }) => url), '--stream-keep-alive-secs', 0.05],
    ...['--health-check-interval-secs', 0.05, '--health-failure-threshold', 1],
  ];
  gateway = await startService(sandbox, 'serve', flags);
});
beforeEach(async () => {
  for (const engine of engines) {
    engine.reset();
    engine.routes['/health'] = {};
  }
  await gateway.ready(2);
});

/** The engine that gets the first call is handed to `misbehave`; the other answers. */
function firstEngine(misbehave) {
  for (const engine of engines) {
    engine.onPost = (request) =>
      engines.every(({ requests }) => requests.length > 0) ? answerChat(request) : misbehave(engine, request);
  }
}

it('sends no pings ahead of a reply that cannot be a stream', async () => {
  firstEngine((_engine, { response }) => sleep(300).then(() => replyJson(response, 200, { data: [] })));
  const response = await gateway.post('/v1/embeddings', { model: 'm', input: 'a', stream: true });
  expect(await response.text()).toBe('{"data":[]}');
});

it('leaves a request with a failed engine that still answers its probes', async () => {
  firstEngine(async (engine, request) => {
    engine.routes['/health'] = (response) => replyJson(response, 503, {});
    await eventually(async () => expect((await gateway.workers()).map(({ status }) => status)).toContain('failed'));
    answerChat(request);
  });
  expect(await (await gateway.chat()).text()).toContain('Hello');
  expect(engines.flatMap(({ requests }) => requests)).toHaveLength(1);
});

// Last, since it leaves a worker with a timeout that any stall of the machine would run out.
it('moves a waiting request to another worker once its frozen engine counts as failed', async () => {
  firstEngine(async (engine) => {
    const { id } = (await gateway.workers()).find(({ url }) => url === engine.url);
    await call(gateway, 'PATCH', `/workers/${id}`, { health: { timeout_secs: 0.3 } });
    await untilProbed(engine, 1);
    engine.routes['/health'] = () => undefined;
  });
  expect(await (await gateway.chat()).text()).toContain('Hello');
  expect(engines.map(({ requests }) => requests.length)).toEqual([1, 1]);
});
