// What the users of deploy/nats/nats.conf can and cannot do, beside a running gateway that holds secrets.
import {
  asNatsUser,
  eventually,
  natsLogin,
  okJson,
  runTurnout,
  startNats,
  startScriptedEngine,
  startService,
  useSandbox,
} from '@turnout/test-support';
import { AckPolicy, connect, createInbox, nuid, type NatsConnection } from 'nats';

const sandbox = useSandbox('suite');
const [PROMPT, WORKER_KEY] = ['a private prompt', 'a-private-worker-key'];
const [EVENTS, KEYS] = ['TURNOUT_EVENTS', 'KV_turnout_worker_keys'];
const FORBIDDEN_MARKER = 'nobody.may.publish.this';
let nats, gateway, workerId, operator: NatsConnection, consumer: NatsConnection;

async function connectAs(user: string) {
  const connection = await connect({ servers: nats.url, ...natsLogin(user) });
  sandbox.defer(() => connection.close());
  return connection;
}

async function listen(connection: NatsConnection, subject: string) {
  const messages = [];
  const refusals = [];
  connection.subscribe(subject, {
    callback: (refusal, message) => void (refusal ? refusals.push(refusal.code) : messages.push(message)),
  });
  await connection.flush();
  return { messages, refusals, text: () => messages.map((message) => message.string()).join() };
}

/** The server answers in order, so a denial comes before that of the marker. */
async function isDenied(connection: NatsConnection, subject: string) {
  const statuses = connection.status();
  connection.publish(subject, '{}');
  connection.publish(FORBIDDEN_MARKER);
  const denied = [];
  for await (const { permissionContext } of statuses) {
    if (permissionContext?.subject === FORBIDDEN_MARKER) break;
    denied.push(permissionContext?.subject);
  }
  return denied.includes(subject);
}

/** A pulled event keeps its own subject, so the client's `request` would not know it for the answer. */
async function ask(subject: string, body: string) {
  const reply = createInbox();
  const { messages } = await listen(consumer, reply);
  consumer.publish(subject, body, { reply });
  await eventually(() => expect(messages).not.toEqual([]));
  return messages[0];
}

const addConsumer = (name: string) =>
  runTurnout(['events', 'add-consumer', name, '--nats', asNatsUser(nats.url, 'operator')]);
const chat = () => okJson(gateway.chat({ messages: [{ role: 'user', content: PROMPT }] }));

beforeAll(async () => {
  nats = await startNats(sandbox, { expectDenials: true });
  const engine = await startScriptedEngine(sandbox);
  gateway = await startService(sandbox, 'serve', ['--nats', nats.url]);
  ({ worker_id: workerId } = await okJson(gateway.post('/workers', { url: engine.url, api_key: WORKER_KEY })));
  await gateway.ready();
  await chat();
  [operator, consumer] = await Promise.all(['operator', 'consumer'].map(connectAs));
  expect(await addConsumer('mine')).toMatchObject({ status: 0 });
});

it('refuses a wrong password', async () => {
  await expect(connect({ servers: nats.url, user: 'consumer', pass: 'wrong' })).rejects.toThrow(/Authorization/);
});

describe('the consumer user', () => {
  it('reads kept events through a durable consumer, and acknowledges them', async () => {
    const durable = await consumer.jetstream().consumers.get(EVENTS, 'mine');
    const message = await durable.next();
    expect([message.json(), await message.ackAck()]).toMatchObject([{ specversion: '1.0' }, true]);
    await eventually(async () => expect((await durable.info()).ack_floor.stream_seq).toBe(message.seq));
  });

  it('hears live events, and none of the prompts, keys and replies that the operator hears', async () => {
    const everything = await listen(operator, '>');
    const [events, inboxes] = [await listen(consumer, 'turnout.events.>'), await listen(consumer, '_INBOX.>')];
    await (await operator.jetstream().views.kv('turnout_worker_keys')).get(workerId);
    await chat();
    await eventually(() => {
      expect(everything.text()).toContain(PROMPT);
      expect(everything.text()).toContain(WORKER_KEY);
      expect(events.text()).toContain('turnout.request.completed');
    });
    await consumer.flush();
    expect(inboxes.messages).toEqual([]);
    expect(events.text()).not.toMatch(/private/);
  });

  it.each(['>', 'turnout.>', 'turnout.links.*', 'turnout.*.*.*', '$KV.>', '$O.>', '$JS.>', '$SYS.>', '_R_.>'])(
    'cannot subscribe to %s',
    async (subject) => expect((await listen(consumer, subject)).refusals).toEqual(['PERMISSIONS_VIOLATION']),
  );

  it.each([
    'turnout.events.request.completed',
    'turnout.workers.add',
    'turnout.links.anyone',
    '_INBOX.ingress.x',
    '$KV.turnout_workers.x',
    '$O.turnout_replay_traces.M.x',
    '$SYS.REQ.SERVER.PING',
    '$JS.API.STREAM.LIST',
    '$JS.API.STREAM.CREATE.MIRROR_OF_KEYS',
    `$JS.API.STREAM.INFO.${KEYS}`,
    `$JS.API.DIRECT.GET.${KEYS}.$KV.turnout_worker_keys.x`,
    `$JS.API.CONSUMER.MSG.NEXT.${KEYS}.any`,
    '$JS.API.CONSUMER.MSG.NEXT.TURNOUT_REPLAY_JOBS.any',
    '$JS.ACK.TURNOUT_REPLAY_JOBS.any.1.1.1.1.0',
    `$JS.API.CONSUMER.DELETE.${EVENTS}.mine`,
    // Creating any consumer is refused, and with it a push consumer aimed at an internal subject.
    ...[EVENTS, KEYS].flatMap((stream) => [
      ...['UPDATE', 'PURGE', 'DELETE', 'SNAPSHOT', 'RESTORE', 'MSG.GET', 'MSG.DELETE'].map(
        (call) => `$JS.API.STREAM.${call}.${stream}`,
      ),
      `$JS.API.DIRECT.GET.${stream}`,
      `$JS.API.CONSUMER.CREATE.${stream}`,
      `$JS.API.CONSUMER.CREATE.${stream}.mine`,
      `$JS.API.CONSUMER.DURABLE.CREATE.${stream}.mine`,
    ]),
  ])('cannot publish to %s', async (subject) => expect(await isDenied(consumer, subject)).toBe(true));

  it('can publish to what it is allowed, which shows that the check above can fail', async () => {
    expect(await isDenied(await connectAs('consumer'), '$JS.API.INFO')).toBe(false);
  });

  it.each([
    'turnout.events.request.forged',
    'turnout.links.forged',
    '$KV.turnout_workers.forged',
    `$JS.API.STREAM.PURGE.${EVENTS}`,
    `$JS.API.STREAM.DELETE.${EVENTS}`,
  ])('cannot make the server publish to %s by naming it as the reply subject', async (target) => {
    const { consumers, streams } = await operator.jetstreamManager();
    const { name } = await consumers.add(EVENTS, { durable_name: nuid.next(), ack_policy: AckPolicy.Explicit });
    const arrived = await listen(operator, target);
    const pull = `$JS.API.CONSUMER.MSG.NEXT.${EVENTS}.${name}`;
    const calls = (first) => [
      ['$JS.API.INFO', ''],
      [`$JS.API.STREAM.INFO.${EVENTS}`, ''],
      [`$JS.API.CONSUMER.INFO.${EVENTS}.${name}`, ''],
      [first.reply, '+NXT'],
      [pull, '{"batch":1,"no_wait":true}'],
    ];
    const first = await ask(pull, '1');
    for (const [subject, body] of calls(first)) consumer.publish(subject, body, { reply: target });
    // Once the same calls have been answered in the ordinary way, so have those before them.
    for (const [subject, body] of calls(first)) {
      await chat();
      await ask(subject, body);
    }
    await operator.flush();
    expect(arrived.messages).toEqual([]);
    expect((await streams.info(EVENTS)).state.first_seq).toBe(1);
    for (const stream of [EVENTS, 'KV_turnout_workers']) {
      expect((await streams.info(stream, { subjects_filter: target })).state.subjects).toBeUndefined();
    }

    // The same call from inside the gateway's account does arrive.
    if (target !== 'turnout.links.forged') return;
    operator.publish('$JS.API.INFO', '', { reply: target });
    await eventually(() => expect(arrived.messages).toHaveLength(1));
  });
});

describe("a service's user", () => {
  it.each(['ingress', 'sidecar', 'workflow-state', 'replay-worker'])('%s cannot ask for worker keys', async (user) => {
    const connection = await connectAs(user);
    for (const call of ['DIRECT.GET', 'STREAM.MSG.GET', 'CONSUMER.CREATE', 'STREAM.SNAPSHOT']) {
      expect(await isDenied(connection, `$JS.API.${call}.${KEYS}`)).toBe(true);
    }
    expect(await isDenied(connection, `$JS.API.DIRECT.GET.${KEYS}.$KV.turnout_worker_keys.${workerId}`)).toBe(true);
    for (const subject of ['$KV.turnout_worker_keys.*', '_INBOX.engine-adapter.>', 'turnout.workers.add']) {
      expect((await listen(connection, subject)).refusals).toHaveLength(1);
    }
  });

  it.each(['discovery', 'replay-worker'])('%s cannot listen to prompts', async (user) => {
    const connection = await connectAs(user);
    for (const subject of ['turnout.links.*', 'turnout.workflows.*', '_INBOX.ingress.>']) {
      expect((await listen(connection, subject)).refusals).toHaveLength(1);
    }
  });
});
