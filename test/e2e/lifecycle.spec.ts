// Services and engines that start, stop and die, as separate processes on a real nats-server.
import {
  answerChat,
  chatChunk,
  collectEvents,
  configFile,
  eventually,
  freePort,
  runTurnout,
  sseEvent,
  startEvents,
  startNats,
  startScriptedEngine,
  startService,
  startSplitGateway,
  useSandbox,
} from '@turnout/test-support';
import { connect } from 'nats';
import { writeFileSync } from 'node:fs';

const sandbox = useSandbox();
const errorCode = async (reply) => (await (await reply).json()).error?.code;

/** A stream that has begun, and that stays open until the test ends it. */
async function openStream(ingress, engine) {
  engine.onPost = ({ response }) => startEvents(response).write(chatChunk('begun'));
  const reply = await ingress.chat({ stream: true });
  engine.onPost = answerChat;
  return { text: reply.text().catch(() => 'broken'), atEngine: engine.requests.at(-1) };
}

it('starts in any order, NATS last, and takes a worker through every state', async () => {
  const [engine, nats] = [await startScriptedEngine(sandbox), await startNats(sandbox)];
  await Promise.all([engine.stop(), nats.stop()]);
  const settings = {
    nats_startup_timeout_secs: 90,
    health_check_interval_secs: 0.1,
    drain_settle_secs: 0,
  };
  const file = configFile(sandbox, { ...settings, worker_urls: [engine.url] });
  const flags = ['--config', file, '--nats', nats.url];
  const starting = startService(sandbox, 'ingress', flags);
  await new Promise((resolve) => setTimeout(resolve, 1500));
  await nats.start();
  const [ingress, events] = [await starting, await collectEvents(sandbox, nats, 'turnout.events.worker.*')];
  const statusIs = (status) => eventually(async () => expect((await ingress.workers())[0]?.status).toBe(status));
  expect([await errorCode(ingress.chat()), (await ingress.get('/readiness')).status]).toEqual([
    'no_available_workers',
    503,
  ]);

  await startService(sandbox, 'discovery', flags);
  await statusIs('pending');
  await engine.start();
  await startService(sandbox, 'engine-adapter', flags);
  await ingress.ready();
  await engine.stop();
  await statusIs('failed');
  expect(await errorCode(ingress.chat())).toBe('no_available_workers');
  await engine.start();
  await ingress.ready();
  expect((await ingress.chat()).status).toBe(200);

  writeFileSync(file, JSON.stringify(settings));
  await statusIs(undefined);
  await eventually(() =>
    expect(events.map(({ type, data }) => `${type.split('.')[2]} ${data.status}`)).toEqual([
      'added pending',
      ...['ready', 'not_ready', 'failed', 'ready', 'draining'].map((status) => `status_changed ${status}`),
      'removed draining',
    ]),
  );
});

it('outlives the loss of discovery, NATS, the adapter and an ingress', async () => {
  const engine = await startScriptedEngine(sandbox);
  const { nats, ingress, discovery, adapter, args } = await startSplitGateway(sandbox, ['--worker-urls', engine.url]);
  await ingress.ready();
  await discovery.program.stop();
  expect((await ingress.chat()).status).toBe(200);

  const cutByNats = await openStream(ingress, engine);
  await nats.stop();
  expect(await cutByNats.text).toContain('bus_unavailable');
  expect([await errorCode(ingress.chat()), (await ingress.get('/readiness')).status]).toEqual(['bus_unavailable', 503]);
  await eventually(() => expect(cutByNats.atEngine.aborted).toBe(true));
  await nats.start();
  await eventually(async () => expect((await ingress.chat()).status).toBe(200));

  const connection = await connect({ servers: nats.url });
  sandbox.defer(() => connection.close());
  const { streams } = await connection.jetstreamManager();
  const kept = await eventually(() =>
    streams.getMessage('TURNOUT_EVENTS', { last_by_subj: 'turnout.events.request.rejected' }),
  );
  expect(kept.json().data.error_code).toMatch(/bus_unavailable|no_available_workers/);

  const cutByAdapter = await openStream(ingress, engine);
  await adapter.program.stop();
  expect(await cutByAdapter.text).toMatch(/"error"/);
  await startService(sandbox, 'engine-adapter', args);
  await eventually(async () => expect((await ingress.chat()).status).toBe(200));

  const orphan = await openStream(ingress, engine);
  await ingress.program.stop();
  await eventually(() => expect(orphan.atEngine.aborted).toBe(true));
});

it('lets streams finish on SIGTERM, and takes no new request', async () => {
  const engine = await startScriptedEngine(sandbox);
  const { ingress, adapter, discovery } = await startSplitGateway(sandbox, ['--worker-urls', engine.url]);
  const stream = await openStream(await ingress.ready(), engine);
  const exits = [ingress, adapter, discovery].map(({ program }) => program.stop('SIGTERM'));
  await eventually(() => expect(ingress.chat()).rejects.toThrow());
  expect(await (await fetch(`${ingress.metricsUrl}/readiness`)).json()).toMatchObject({ reason: 'draining' });
  const rest = chatChunk('finished', 'stop') + sseEvent('[DONE]');
  stream.atEngine.response.end(rest);
  expect([await stream.text, await Promise.all(exits)]).toEqual([chatChunk('begun') + rest, [0, 0, 0]]);
});

it('cuts a stream that outlasts the grace period', async () => {
  const engine = await startScriptedEngine(sandbox);
  const gateway = await startService(sandbox, 'serve', [
    '--worker-urls',
    engine.url,
    '--shutdown-grace-period-secs',
    0.2,
  ]);
  const stream = await openStream(await gateway.ready(), engine);
  expect([await gateway.program.stop('SIGTERM'), await stream.text]).toEqual([0, 'broken']);
});

describe('a command that cannot start says why', () => {
  const serve = (...flags) =>
    runTurnout(['serve', '--port', 0, '--prometheus-port', 0, '--data-dir', sandbox.dir(), ...flags]);
  const failure = (status, text) => ({ status, stdout: '', stderr: expect.stringContaining(text) });

  it.each(['--port', '--prometheus-port'])('a taken %s', async (flag) => {
    const { port } = await startScriptedEngine(sandbox);
    expect(await serve(flag, port)).toEqual(
      failure(1, `port ${port} on 127.0.0.1 is already in use; choose another with ${flag}`),
    );
  });

  it('an unreachable NATS', async () => {
    const address = `127.0.0.1:${await freePort()}`;
    const result = await serve('--nats', `nats://${address}`, '--nats-startup-timeout-secs', 0);
    expect(result).toEqual(failure(1, `turnout: cannot connect to NATS at ${address}`));
  });

  it('a mistyped key or flag, a missing variable, or no --nats', async () => {
    const file = sandbox.file('t.yaml', 'port: 1\nworker_ulrs: []\n');
    const message = `${file}:2: unknown key "worker_ulrs"; did you mean "worker_urls"?`;
    expect(await serve('--config', file)).toEqual(failure(2, message));
    expect(await runTurnout(['config', 'check', file])).toEqual(failure(2, message));
    expect(await serve('--polcy', 'random')).toEqual(failure(2, 'Did you mean --policy?'));
    const unset = configFile(sandbox, { tenants: [{ id: 'acme', api_key_env: 'TURNOUT_TEST_UNSET' }] });
    expect(await serve('--config', unset)).toEqual(failure(2, 'TURNOUT_TEST_UNSET, which is unset'));
    expect(await runTurnout(['ingress'])).toEqual(failure(2, 'ingress needs --nats'));
  });
});
