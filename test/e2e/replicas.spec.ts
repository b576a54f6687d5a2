import { newsSubject } from '@turnout/protocol';
import { startSimEngine } from '@turnout/sim-engine';
import {
  collectEvents,
  configFile,
  eventually,
  okJson,
  replyJson,
  type ScriptedEngine,
  type Service,
  type SplitGateway,
  startScriptedEngine,
  startService,
  startSplitGateway,
  useSandbox,
} from '@turnout/test-support';
import { reusedShare, untilAcquainted } from '../support/replicas';

const sandbox = useSandbox('suite');
const workerOf = async (reply: Promise<Response>) => {
  const response = await reply;
  await okJson(response);
  return response.headers.get('x-turnout-worker');
};
const prompt = (topic: string) => ({ model: 's', messages: [{ role: 'user', content: `${topic} `.repeat(500) }] });
const keyed = (key: string) => ({ headers: { 'x-smg-routing-key': key } });

describe('ingress replicas', () => {
  let gateway: SplitGateway, first: Service, second: Service, engines: ScriptedEngine[];
  let shareAlone: number, newsWhileAlone: number, nodeEvents, secondName: string, newsOfSecond;
  const before = { prompts: [], keys: [], responses: [] };
  const range = [0, 1, 2, 3, 4, 5];

  function answer(request) {
    // With no usage, so that no count of cached tokens corrects the index.
    if (request.url !== '/v1/responses') return replyJson(request.response, 200, { choices: [] });
    replyJson(request.response, 200, { id: `resp_${request.headers['x-request-id']}`, object: 'response', output: [] });
  }

  async function respond(ingress: Service, input: string, previous_response_id?: string) {
    const response = await ingress.post('/v1/responses', { model: 's', input, previous_response_id });
    return { id: (await okJson(response)).id, worker: response.headers.get('x-turnout-worker') };
  }

  beforeAll(async () => {
    const simulated = await Promise.all([0, 1, 2, 3].map(() => startSimEngine({ port: 0, model: 'm', speedup: 10 })));
    for (const engine of simulated) sandbox.defer(() => engine.close());
    engines = await Promise.all([0, 1, 2].map(() => startScriptedEngine(sandbox, { models: ['s'] })));
    for (const engine of engines) engine.onPost = answer;
    const urls = [...simulated, ...engines].map(({ url }) => url);
    gateway = await startSplitGateway(sandbox, ['--sticky-sessions', '--worker-urls', ...urls]);
    first = await gateway.ingress.ready(7);
    nodeEvents = await collectEvents(sandbox, gateway.nats, 'turnout.events.node.>');

    const news = await collectEvents(sandbox, gateway.nats, 'turnout.replicas.>');
    shareAlone = await reusedShare([first], 'alone');
    for (const n of range) before.prompts.push(await workerOf(first.chat(prompt(`old topic ${n}`))));
    for (const n of range) before.keys.push(await workerOf(first.chat(prompt(`keyed ${n}`), keyed(`old key ${n}`))));
    for (const n of range) before.responses.push(await respond(first, `${n} old input`));
    newsWhileAlone = news.length;

    second = await startService(sandbox, 'ingress', gateway.args);
    await second.program.waitForOutput(/warmed up/);
    await untilAcquainted([first, await second.ready(7)]);
    secondName = (await okJson(second.get('/ha/status'))).node_name;
    newsOfSecond = await collectEvents(sandbox, gateway.nats, `turnout.${newsSubject(secondName)}`);
  });

  it('say nothing while there is only one', () => expect(newsWhileAlone).toBe(0));

  it('hand a newcomer their prompts, keys and responses', async () => {
    for (const known of [before.prompts, before.keys]) expect(new Set(known).size).toBe(3);
    // Backwards, since a replica that knew nothing would deal them out in the same order.
    for (const n of range.toReversed()) {
      expect(await workerOf(second.chat(prompt(`old topic ${n}`)))).toBe(before.prompts[n]);
      expect(await workerOf(second.chat(prompt(`${n} unseen`), keyed(`old key ${n}`)))).toBe(before.keys[n]);
      expect((await respond(second, `${n} more`, before.responses[n].id)).worker).toBe(before.responses[n].worker);
    }
  });

  it('reuse at least 95% as much of alternating conversations as one does', async () => {
    expect(shareAlone).toBeGreaterThan(0.7);
    expect(await reusedShare([first, second], 'pairs')).toBeGreaterThanOrEqual(0.95 * shareAlone);
  });

  it('share new sticky keys', async () => {
    const pinned = [];
    for (const n of range) pinned.push(await workerOf(second.chat(prompt(`${n} a`), keyed(`new key ${n}`))));
    await eventually(async () => {
      const told = newsOfSecond.flatMap(({ facts = [] }) => facts);
      expect(told.slice(-range.length).map(({ pin }) => pin)).toEqual(range.map(() => expect.any(Number)));
      expect(await first.metric('turnout_replica_facts_total')).toBe(told.length);
    });
    for (const n of range.toReversed()) {
      expect(await workerOf(first.chat(prompt(`${n} b`), keyed(`new key ${n}`)))).toBe(pinned[n]);
    }
  });

  it('send a follow-up to the maker of its response, however soon it comes', async () => {
    const start = await respond(first, 'begin');
    let { id } = start;
    for (let turn = 1; turn <= 20; turn++) {
      const next = await respond(turn % 2 ? second : first, `${turn} go on`, id);
      expect(next.worker).toBe(start.worker);
      id = next.id;
    }
  });

  it("avoid workers that another has loaded, and forget a dead one's load", async () => {
    for (const engine of engines) engine.onPost = (request) => request.body.user === 'held' || answer(request);
    for (const n of [0, 1]) second.chat({ ...prompt(`${n} held`), user: 'held' }).catch(() => undefined);
    const holds = (engine) => engine.requests.some(({ body }) => body.user === 'held');
    await eventually(async () => {
      expect(engines.filter(holds)).toHaveLength(2);
      expect(await first.metric('turnout_replica_requests_in_flight')).toBe(2);
    });
    const idle = (await first.workers()).find(({ url }) => url === engines.find((engine) => !holds(engine)).url);
    for (const n of range) expect(await workerOf(first.chat(prompt(`${n} fresh`)))).toBe(idle.id);

    await second.program.stop('SIGKILL');
    await eventually(async () => expect(await first.metric('turnout_replica_requests_in_flight')).toBe(0));
    const changes = () => nodeEvents.filter(({ data }) => data.name === secondName).map(({ data }) => data);
    const suspicion = expect.objectContaining({ status: 'SUSPECTED', previous_status: 'ALIVE' });
    await eventually(() => expect(changes()).toContainEqual(suspicion));
    expect(changes()[0]).toMatchObject({ service: 'ingress', status: 'INIT', previous_status: null });
  });
});

it('sidecars bring their own workers, keep their keys, and take them away when they go', async () => {
  const [shared, plain] = await Promise.all([
    startScriptedEngine(sandbox),
    startScriptedEngine(sandbox, { models: ['other'] }),
  ]);
  const flags = ['--policy', 'round_robin', '--drain-settle-secs', 0];
  const { nats, ingress, adapter } = await startSplitGateway(sandbox, [...flags, '--worker-urls', plain.url]);
  const heartbeats = await collectEvents(sandbox, nats, 'turnout.nodes.heartbeat');
  const startSidecar = (name: string) => {
    const config = configFile(sandbox, { workers: [{ url: shared.url, api_key: `secret-${name}` }] });
    return startService(sandbox, 'engine-adapter', [
      '--nats',
      nats.url,
      '--sidecar',
      '--sidecar-name',
      name,
      '--config',
      config,
    ]);
  };
  // One URL for both, as when each has its engine at 127.0.0.1.
  const [a, b] = await Promise.all(['a', 'b'].map(startSidecar));
  await ingress.ready(3);

  const keysUsed = async () => {
    shared.reset();
    for (let sent = 0; sent < 4; sent++) await okJson(ingress.chat());
    return [...new Set(shared.requests.map(({ headers }) => headers.authorization))].sort();
  };
  expect(await keysUsed()).toEqual(['Bearer secret-a', 'Bearer secret-b']);
  await okJson(ingress.chat({ model: 'other' }));
  const calls = await Promise.all([a, b, adapter].map((service) => service.metric('turnout_engine_calls_total')));
  expect(calls).toEqual([2, 2, 1]);
  expect(JSON.stringify(heartbeats)).toContain(shared.url);
  expect(JSON.stringify(heartbeats)).not.toContain('secret');

  await a.program.stop('SIGKILL');
  expect(await keysUsed()).toEqual(['Bearer secret-b']);
  await b.program.stop('SIGTERM');
  await eventually(async () => expect((await ingress.workers()).map(({ url }) => url)).toEqual([plain.url]));
});
