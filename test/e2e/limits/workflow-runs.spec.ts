import { answerAsAgent, configFile, eventually, okJson, pauseOn, QUESTION, refusalOf } from '@turnout/test-support';
import { resumeOf, REVIEW, startScriptedEngine, startService, useSandbox } from '@turnout/test-support';

const sandbox = useSandbox('suite');
let engine, gateway;

const run = (options?) => gateway.chat({ model: 'review', messages: [QUESTION] }, options);
const expectQueued = (count) =>
  eventually(async () => expect(await gateway.metric('turnout_admission_queued_requests')).toBe(count));

beforeAll(async () => {
  engine = await startScriptedEngine(sandbox, { models: ['caller', 'writer'] });
  const file = configFile(sandbox, {
    workers: [{ url: engine.url }],
    workflows: { review: REVIEW },
    workflow_state: { backend: 'memory' },
    server: { program_queue_size: 2 },
    limits: [{ per: 'tenant', tokens_per_minute: 9_000_000 }],
  });
  gateway = await (await startService(sandbox, 'serve', ['--config', file])).ready();
});

it('runs 20 of a workflow at once, queues more, and holds no slot for a paused run', async () => {
  engine.onPost = answerAsAgent;
  const paused = await Promise.all(Array.from({ length: 20 }, () => pauseOn(gateway)));

  engine.reset();
  engine.onPost = () => undefined;
  // Inner calls that counted against this name would wait for their own runs for ever.
  const named = { headers: { 'x-turnout-program': 'nightly' } };
  const running = paused.map((pause) => gateway.chat(resumeOf(pause), named));
  await eventually(() => expect(engine.requests).toHaveLength(20));
  const leaver = new AbortController();
  const [waiting, left] = [gateway.chat(resumeOf(paused[0])), run(leaver).catch(() => 'left')];
  await expectQueued(2);
  expect(await refusalOf(run())).toBe('429 queue_full');
  leaver.abort();
  await Promise.all([left, expectQueued(1)]);
  expect(engine.requests).toHaveLength(20);

  engine.onPost = answerAsAgent;
  for (const call of engine.requests.slice()) answerAsAgent(call);
  await Promise.all([...running, waiting].map(okJson));
  expect((await running[0]).headers.get('x-ratelimit-limit-tokens')).toBe('9000000');
  expect(await gateway.metric('turnout_admission_reservations')).toBe(0);
});
