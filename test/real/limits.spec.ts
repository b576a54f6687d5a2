import { answerChat, chatChunk, eventually, replyJson, sleep, startEvents } from '@turnout/test-support';
import { startScriptedEngine, useSandbox } from '@turnout/test-support';
import { Redis } from 'ioredis';
import { answerInFull, chatAs, inParallel, PROMPT_TOKENS, startLimitedFleet } from '../support/limited-fleet';

const TOKENS_PER_MINUTE = 60_000;
const SLOTS = 12;
const sandbox = useSandbox('suite');
let engine, ingresses, redis;

const sum = async (metric) =>
  (await Promise.all(ingresses.map((ingress) => ingress.metric(metric)))).reduce((total, value) => total + value);
const budgetsInRedis = async (pattern) =>
  (await redis.mget('none', ...(await redis.keys(`*:budget:${pattern}`)))).filter(Boolean).map(JSON.parse);

beforeAll(async () => {
  engine = await startScriptedEngine(sandbox, { models: ['m', 'scarce'] });
  const fleet = await startLimitedFleet(sandbox, ['greedy', 'flood', 'quiet', 'busy', 'cramped'], {
    workers: [{ url: engine.url }],
    retry_max_retries: 2,
    retry_initial_backoff_ms: 1,
    prices: { '*': { input: 1, output: 1 } },
    server: { reservation_lease_secs: 3 },
    limits: [
      { per: 'tenant', tokens_per_minute: 1e9, requests_per_minute: 1e6, max_spend_per_day: 1e6 },
      { per: 'tenant', match: 'greedy', tokens_per_minute: TOKENS_PER_MINUTE, queue_size: 0 },
      { per: 'tenant', match: 'cramped', max_concurrent: 1, queue_size: 1, queue_timeout_secs: 0.01 },
      { per: 'model', match: 'scarce', max_concurrent: 1, queue_timeout_secs: 100 },
      { per: 'worker', max_concurrent: SLOTS, queue_timeout_secs: 100 },
    ],
  });
  ingresses = fleet.ingresses;
  redis = new Redis(fleet.redis.url);
  sandbox.defer(() => redis.disconnect());
});
beforeEach(() => engine.reset());

it("admit no more than a tenant's bucket allows, and at least 90% of it, when offered ten times that", async () => {
  const size = 1000;
  const send = (at) => chatAs(ingresses[at % 3], 'greedy', { max_tokens: size - PROMPT_TOKENS });
  const allowed = (elapsedMs) => TOKENS_PER_MINUTE * (1 + elapsedMs / 60_000);
  engine.onPost = answerInFull;
  const startMs = Date.now();
  await send(0);
  const firstAnswerMs = Date.now();
  let [offered, lastRoundMs] = [0, 0];
  while (offered * size < 10 * allowed(Date.now() - startMs)) {
    lastRoundMs = Date.now();
    offered += (await inParallel(60, 12, send)).length;
  }
  expect(engine.requests.length * size).toBeLessThanOrEqual(allowed(Date.now() - startMs));
  expect(engine.requests.length * size).toBeGreaterThanOrEqual(0.9 * allowed(lastRoundMs - firstAnswerMs));
});

it('give the next free slot to a quiet tenant, on whichever replica it waits beside a flood', async () => {
  const send = (at, tenant) => chatAs(ingresses[at % 3], tenant, { model: 'scarce' });
  async function finishOne() {
    const started = engine.requests.length;
    answerChat(engine.requests.at(-1));
    return eventually(() => engine.requests[started].body.user);
  }
  engine.onPost = () => undefined;
  const replies = Array.from({ length: 60 }, (_, at) => send(at, 'flood'));
  await eventually(async () =>
    expect([await sum('turnout_admission_queued_requests'), engine.requests.length]).toEqual([59, 1]),
  );
  await finishOne();
  for (let round = 0; round < 9; round++) {
    replies.push(send(round, 'quiet'));
    await eventually(async () => expect(JSON.stringify(await budgetsInRedis('model*'))).toContain('"tenant":"quiet"'));
    expect([await finishOne(), await finishOne()]).toEqual(['quiet', 'flood']);
  }
  engine.onPost = answerChat;
  answerChat(engine.requests.at(-1));
  expect(new Set(await Promise.all(replies))).toEqual(new Set(['200']));
});

it('hold nothing after 10,000 requests that end in every way, a killed ingress included', async () => {
  const leaving = new Map<number, AbortController>();
  const ENGINE = {
    whole: answerChat,
    streamed: answerChat,
    refused: ({ response }) => replyJson(response, 400, { error: { message: 'no' } }),
    failed: ({ response }) => replyJson(response, 500, {}),
    dropped: ({ response }) => response.destroy(),
    streamedThenCut: ({ response }) => startEvents(response).end(chatChunk('a')),
    leftWaiting: ({ body }) => leaving.get(body.seed)?.abort(),
    streamedThenLeft: ({ body, response }) =>
      startEvents(response).write(chatChunk('a'), () => leaving.get(body.seed)?.abort()),
    leftEarly: answerChat,
    tooLarge: answerChat,
    cramped: (call) => sleep(20).then(() => answerChat(call)),
    unknownKey: answerChat,
  };
  const kinds = Object.keys(ENGINE);
  const throttled = ({ response }) => replyJson(response.setHeader('retry-after-ms', 1), 429, {});
  engine.onPost = (call) => ({ ...ENGINE, throttled, held: () => undefined })[call.body.kind](call);
  function send(seed, kind = kinds[seed % kinds.length], ingress = ingresses[(seed % 7) % ingresses.length]) {
    leaving.set(seed, new AbortController());
    if (kind === 'leftEarly') setTimeout(() => leaving.get(seed).abort(), seed % 17);
    const fields = { kind, seed, stream: kind.startsWith('streamed'), max_tokens: kind === 'tooLarge' ? 2e9 : 50 };
    const options = { signal: leaving.get(seed).signal, headers: { 'x-turnout-program': `p${seed % 5}` } };
    return chatAs(ingress, { cramped: 'cramped', unknownKey: 'nobody' }[kind] ?? 'busy', fields, options);
  }

  const outcomes = await inParallel(5000, 40, send);
  const [victim] = ingresses.splice(2);
  const held = [1, 2, 3, 4].map((at) => send(-at, 'held', victim));
  await eventually(() => expect(engine.requests.filter(({ body }) => body.kind === 'held')).toHaveLength(4));
  const underWay = inParallel(100, 40, (at) => send(5000 + at, undefined, victim));
  await sleep(20);
  await victim.program.stop('SIGKILL');
  outcomes.push(...(await Promise.all(held)), ...(await underWay));
  outcomes.push(...(await inParallel(4880, 40, (at) => send(5100 + at))));
  outcomes.push(...(await inParallel(15, 15, (at) => send(9980 + at, 'cramped'))), await send(9999, 'throttled'));

  expect(outcomes).toHaveLength(10_000);
  const answers = ['200', '400', '429', 'broken', 'upstream_failed', 'invalid_api_key', 'request_exceeds_budget'];
  expect(outcomes).toEqual(expect.arrayContaining([...answers, 'queue_full', 'queue_timeout']));
  await eventually(async () => {
    expect(await redis.keys('*:holds:*')).toEqual([]);
    const budgets = await budgetsInRedis('*');
    expect(new Set(budgets.flatMap(({ slots, heldTokens, heldCost }) => [slots, heldTokens, heldCost]))).toEqual(
      new Set([0]),
    );
    expect([await sum('turnout_admission_reservations'), await sum('turnout_admission_queued_bytes')]).toEqual([0, 0]);
  });

  engine.requests.length = 0;
  const refill = Array.from({ length: SLOTS }, (_, at) => send(at, 'held'));
  await eventually(() => expect(engine.requests).toHaveLength(SLOTS));
  engine.requests.forEach(answerChat);
  expect(new Set(await Promise.all(refill))).toEqual(new Set(['200']));
}, 400_000);
