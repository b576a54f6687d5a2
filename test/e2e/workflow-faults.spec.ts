import {
  answerAsAgent,
  eventually,
  okJson,
  pauseOn,
  refusalOf,
  resumeOf,
  REVIEW,
  type Server,
  type Service,
  sleep,
  startRedis,
  startWorkflowGateway,
  useSandbox,
  type WorkflowGateway,
} from '@turnout/test-support';
import { Redis } from 'ioredis';
import OpenAI from 'openai';

const LEASE_SECS = 3;
const sandbox = useSandbox('suite');
let gateway: WorkflowGateway, redis: Server, state: Service, steady: Service;

beforeAll(async () => {
  // By default Redis holds back writes to its log while a slow fsync runs, and kill -9 would lose them.
  redis = await startRedis(sandbox, { args: ['--appendonly', 'yes', '--appendfsync', 'no'] });
  const settings = { redis: redis.url, workflows: { review: REVIEW }, workflow_state: { lease_secs: LEASE_SECS } };
  gateway = await startWorkflowGateway(sandbox, settings);
  steady = gateway.ingress;
  state = await gateway.startState();
});
beforeEach(() => gateway.resetEngine());

/** Sends a request as a client does: again, for as long as the gateway says that may help. */
async function finish(request) {
  const sdk = new OpenAI({ baseURL: `${steady.url}/v1`, apiKey: 'none', maxRetries: 30 });
  const answer = await sdk.chat.completions.create(request);
  expect(answer.choices[0]).toMatchObject({ message: { content: 'writer has spoken' }, finish_reason: 'stop' });
  return answer;
}

/** Starts a resume on `ingress`, and returns once the engine has its first call. */
async function resumeUnderWay(ingress: Service) {
  const resume = resumeOf(await pauseOn(steady));
  const held = gateway.holdNextCall();
  const reply = ingress.chat(resume);
  reply.catch(() => undefined);
  return { resume, reply, call: await held };
}

it('fences out an ingress frozen past its lease, and survives one killed in mid-resume', async () => {
  const shaky = await gateway.startIngress();
  const frozen = await resumeUnderWay(shaky);
  shaky.program.signal('SIGSTOP');
  answerAsAgent(frozen.call, 'the frozen one');
  const answer = await finish(frozen.resume);
  shaky.program.signal('SIGCONT');
  expect((await frozen.reply).status).toBeGreaterThanOrEqual(502);
  expect(await okJson(shaky.chat(frozen.resume))).toEqual(answer);
  expect(JSON.stringify(answer)).not.toContain('the frozen one');

  const killed = await eventually(() => resumeUnderWay(shaky));
  await shaky.program.stop('SIGKILL');
  await finish(killed.resume);
});

it('keeps a slow resume by renewing its lease, and finishes it before shutting down', async () => {
  const leaving = await gateway.startIngress();
  const { resume, reply, call } = await resumeUnderWay(leaving);
  const duplicate = finish(resume);
  leaving.program.signal('SIGTERM');
  await sleep(LEASE_SECS * 1250);
  answerAsAgent(call);
  expect(await okJson(reply)).toEqual(await duplicate);
  expect(gateway.engine.requests).toHaveLength(4);
  expect(await leaving.program.exited).toBe(0);
});

it('survives kill -9 of workflow-state, and issues no pause while it is down', async () => {
  const resume = resumeOf(await pauseOn(steady));
  await state.program.stop('SIGKILL');
  const refusals = await Promise.all([resume, { model: 'review' }].map((request) => refusalOf(steady.chat(request))));
  expect(refusals).toEqual(Array(2).fill('503 workflow_store_unavailable'));
  await okJson(steady.chat({ model: 'writer' }));
  [, state] = await Promise.all([finish(resume), gateway.startState('--workflow-state-lease-secs', 30)]);
});

it('survives a restart of Redis, with pauses, replies and the budget intact', async () => {
  const [waiting, settled] = [resumeOf(await pauseOn(steady)), resumeOf(await pauseOn(steady))];
  const answer = await finish(settled);
  const usage = async () => (await okJson(steady.get('/workflows/paused'))).store;
  const before = await usage();
  await redis.stop('SIGKILL');
  expect(await refusalOf(steady.chat(waiting))).toBe('503 workflow_store_unavailable');
  await redis.start();
  expect(await finish(settled)).toEqual(answer);
  expect(await usage()).toEqual(before);
  await finish(waiting);
  expect(state.program.output).not.toContain('spoken');
});

it('uses one Redis connection for 1,000 workflows, and closes it on shutdown', async () => {
  const probe = new Redis(redis.url);
  sandbox.defer(() => probe.disconnect());
  const count = async (field: string) => Number(new RegExp(`${field}:(\\d+)`).exec(await probe.info())[1]);
  const stateConnections = async () => String(await probe.client('LIST')).split('name=workflow-state').length - 1;
  const opened = await count('total_connections_received');
  const client = async () => {
    for (let run = 0; run < 50; run++) await okJson(steady.chat(resumeOf(await pauseOn(steady))));
  };
  await Promise.all(Array.from({ length: 20 }, client));
  // The ingress's own few connections may still have been on their way back from the restart.
  expect((await count('total_connections_received')) - opened).toBeLessThan(10);
  expect(await stateConnections()).toBe(1);
  expect(await state.program.stop('SIGTERM')).toBe(0);
  await eventually(async () => expect(await stateConnections()).toBe(0));
});
