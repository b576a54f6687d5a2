// Every service is replaced at once, one replica after the other, as a `helm upgrade` does it.
import {
  answerAsAgent,
  chatChunk,
  collectEvents,
  configFile,
  eventually,
  okJson,
  pauseOn,
  resumeOf,
  REVIEW,
  Service,
  sleep,
  startEvents,
  startNats,
  startRedis,
  startScriptedEngine,
  startService,
  TURNOUT_BIN,
  useSandbox,
} from '@turnout/test-support';
import { synthesizeLines } from '@turnout/traces';
import { Agent, fetch } from 'undici';
import { Balancer, isReady } from '../support/balancer';
import { SERVICES } from '../support/replicas';

const sandbox = useSandbox();
const DELAY_SECS = 3;
const MAX_PAYLOAD_BYTES = 160_000;
const ANSWER_MS = { short: 100, long: DELAY_SECS * 1000 + 1000 };
const SETTINGS = {
  shutdown_delay_secs: DELAY_SECS,
  workflows: {
    review: REVIEW,
    essay: { ...REVIEW, roles: [{ name: 'essayist', models: ['essayist'] }, ...REVIEW.roles] },
  },
  // Fewer than there are clients, so that some always wait.
  limits: [{ per: 'model', match: 'writer', max_concurrent: 8, tokens_per_minute: 1e9, queue_timeout_secs: 100 }],
};
/** The first replay workers never finish a job, so the sweep is sure to be under way when they are stopped. */
const HANG_JOBS = `if (!require('worker_threads').isMainThread) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);`;

/** Never retries, and keeps its connection for the next request, though for less than the delay. */
class Client extends Service {
  readonly dispatcher = new Agent({ connections: 1, keepAliveTimeout: 1000, keepAliveMaxTimeout: 1000 });

  override post(path, body) {
    return fetch(this.url + path, { method: 'POST', body: JSON.stringify(body), dispatcher: this.dispatcher });
  }
}

const expectAnswer = async (reply) =>
  expect((await okJson(reply)).choices[0].message.content).toBe('writer has spoken');

async function stream(client, user) {
  const text = await (await client.chat({ model: 'writer', stream: true, user })).text();
  expect(text).toMatch(/First, .*writer has spoken.*\[DONE\]\n\n$/s);
  expect(text).not.toContain('"error"');
}

const workflow = async (client, model) => expectAnswer(client.chat(resumeOf(await pauseOn(client, { model }))));

const KINDS = {
  plain: { clients: 4, send: (client) => expectAnswer(client.chat({ model: 'writer' })) },
  stream: { clients: 4, send: (client) => stream(client, 'short') },
  // It outlasts the delay, and the next request follows on its connection.
  longStream: { clients: 4, send: (client) => stream(client, 'long') },
  workflow: { clients: 4, send: (client) => workflow(client, 'review') },
  // Its pause does not fit in one message.
  largeWorkflow: { clients: 1, send: (client) => workflow(client, 'essay') },
};

function startLoad(url) {
  const served = Object.fromEntries(Object.keys(KINDS).map((kind) => [kind, 0]));
  const failures = [];
  let running = true;
  const run = async (kind) => {
    const client = new Client(undefined, url, undefined);
    while (running) {
      try {
        await KINDS[kind].send(client);
        served[kind]++;
      } catch (error) {
        failures.push(`${kind}: ${error.cause ?? error.message}`);
        await sleep(50);
      }
    }
    await client.dispatcher.close();
  };
  const clients = Object.keys(KINDS).flatMap((kind) => Array.from({ length: KINDS[kind].clients }, () => run(kind)));
  const stop = () => ((running = false), Promise.all(clients));
  sandbox.defer(stop);
  return { served, failures, stop };
}

async function startEngine() {
  const engine = await startScriptedEngine(sandbox, { models: ['caller', 'writer', 'essayist'] });
  engine.onPost = async (request) => {
    engine.requests.length = 0;
    const { user, model } = request.body;
    if (user) startEvents(request.response).write(chatChunk('First, '));
    await sleep(ANSWER_MS[user ?? 'short']);
    answerAsAgent(request, model === 'essayist' ? 'x'.repeat(MAX_PAYLOAD_BYTES) : undefined);
  };
  return engine;
}

async function startInstallation() {
  const moreConfig = `max_payload: ${MAX_PAYLOAD_BYTES}`;
  const [nats, redis] = await Promise.all([startNats(sandbox, { moreConfig }), startRedis(sandbox)]);
  const engines = await Promise.all([0, 1, 2, 3].map(startEngine));
  const addresses = { redis: redis.url, worker_urls: engines.map(({ url }) => url) };
  const config = configFile(sandbox, { ...SETTINGS, ...addresses });
  const balancer = await Balancer.start(sandbox);
  const startReplica = async (name, options?) => {
    const replica = await startService(sandbox, name, ['--nats', nats.url, '--config', config], options);
    await eventually(async () => expect(await isReady(replica)).toBe(true));
    if (name === 'ingress') balancer.add(replica);
    return replica;
  };
  const hanging = { nodeArgs: ['--require', sandbox.file('hang.cjs', HANG_JOBS)] };
  const startPair = (name) =>
    Promise.all([0, 1].map(() => startReplica(name, name === 'replay-worker' ? hanging : {})));
  return { nats, balancer, startReplica, pairs: await Promise.all(SERVICES.map(startPair)) };
}

it('fails no request and no job while every replica of every service is replaced', async () => {
  const { nats, balancer, startReplica, pairs } = await startInstallation();
  const jobsStarted = await collectEvents(sandbox, nats, 'turnout.events.replay.started');
  const trace = sandbox.file('t.jsonl', [...synthesizeLines({ plays: 1, turns: 3, maxContextTokens: 8000 })].join(''));
  const sweepArgs = ['sweep', trace, '--workers', '1,2,3', '--nats', nats.url, '--format', 'json'];
  const sweep = sandbox.spawn(process.execPath, [TURNOUT_BIN, ...sweepArgs]);
  const load = startLoad(balancer.url);
  await eventually(() => expect(Math.min(jobsStarted.length - 1, load.served.workflow)).toBeGreaterThan(0));

  const roll = async (name, index) => {
    const successors = [];
    for (const replica of pairs[index]) {
      if (name === 'ingress') balancer.terminating(replica);
      replica.program.signal('SIGTERM');
      successors.push(await startReplica(name));
    }
    return successors;
  };
  const successors = await Promise.all(SERVICES.map(roll));
  const exits = await Promise.all(pairs.flat().map(({ program }) => program.exited));
  const before = { ...load.served };
  await eventually(() => expect(load.served.largeWorkflow).toBeGreaterThan(before.largeWorkflow));
  await load.stop();

  expect(load.failures).toEqual([]);
  for (const kind of Object.keys(KINDS)) expect(load.served[kind]).toBeGreaterThan(before[kind]);
  expect(exits).toEqual(Array(10).fill(0));
  expect(await sweep.exited).toBe(0);
  expect(JSON.parse(sweep.stdout).runs.map(({ report }) => typeof report.result_digest)).toEqual(
    Array(3).fill('string'),
  );
  for (const ingress of successors[SERVICES.indexOf('ingress')]) {
    await eventually(async () => expect(await ingress.metric('turnout_admission_reservations')).toBe(0));
  }
}, 240_000);
