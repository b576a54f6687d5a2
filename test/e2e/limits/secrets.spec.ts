import { answerChat, chatChunk, collectEvents, configFile, eventually, replyJson } from '@turnout/test-support';
import { sseEvent, startEvents, startRedis, startScriptedEngine, startSplitGateway } from '@turnout/test-support';
import { useSandbox } from '@turnout/test-support';
import { Redis } from 'ioredis';

const sandbox = useSandbox();
const PROMPT = 'MARKER-prompt';
const bearer = (key) => ({ authorization: `Bearer MARKER-${key}` });
const quoting = { error: { message: `cannot take "${PROMPT}" with the key MARKER-upstream` } };
const ENGINE = {
  whole: answerChat,
  refused: ({ response }) => replyJson(response, 400, quoting),
  failed: ({ response }) => replyJson(response, 500, quoting),
  dropped: ({ response }) => response.destroy(),
  errorInStream: ({ response }) => startEvents(response).end(chatChunk(PROMPT) + sseEvent(quoting)),
  throttled: ({ response }) => replyJson(response.setHeader('retry-after', 100), 429, quoting),
};
const ADMIN_ROUTES = ['/workers', '/get_loads', '/ha/status', '/lora-adapters', '/workflows/paused', '/readiness'];

it('keeps keys and prompts out of logs, events, spans, metrics, admin replies and Redis', async () => {
  const [engine, collector] = [await startScriptedEngine(sandbox), await startScriptedEngine(sandbox)];
  engine.onPost = (call) => ENGINE[call.body.kind](call);
  collector.onPost = ({ response }) => replyJson(response, 200, {});
  const redis = await startRedis(sandbox, { args: ['--requirepass', 'MARKER-redis'] });
  const redisUrl = redis.url.replace('//', '//:MARKER-redis@');
  const file = configFile(sandbox, {
    log_level: 'trace',
    redis: redisUrl,
    admin_key: 'MARKER-admin',
    workers: [{ url: engine.url, api_key: 'MARKER-upstream' }],
    tenants: [{ id: 'acme', api_key_env: 'ACME_KEY', previous_api_key: 'MARKER-previous', allowed_models: ['m'] }],
    prices: { m: { input: 1 } },
    limits: [{ per: 'tenant', tokens_per_minute: 100_000, max_spend_per_day: 5 }],
  });
  const env = { ACME_KEY: 'MARKER-tenant', OTEL_EXPORTER_OTLP_ENDPOINT: collector.url, OTEL_BSP_SCHEDULE_DELAY: '50' };
  const { nats, ingress, discovery, adapter } = await startSplitGateway(sandbox, ['--config', file], { env });
  const events = await collectEvents(sandbox, nats);
  await ingress.ready();

  const messages = [{ role: 'user', content: PROMPT }];
  const chat = (fields, key = 'tenant') =>
    ingress.chat({ messages, kind: 'whole', ...fields }, { headers: bearer(key) });
  const replies = [await chat({}, 'wrong'), await chat({}, 'previous'), await chat({ model: 'other' })];
  replies.push(
    await chat({ max_tokens: 1e6 }),
    await ingress.post('/v1/messages', `{${PROMPT}`, { headers: bearer('tenant') }),
  );
  for (const kind of [...Object.keys(ENGINE), 'whole']) replies.push(await chat({ kind, stream: true }));
  expect(replies.map(({ status }) => status)).toEqual([401, 200, 403, 400, 400, 200, 400, 502, 502, 200, 429, 429]);
  expect(engine.requests[0].headers.authorization).toContain('MARKER-upstream');

  const client = new Redis(redisUrl);
  const stored = [...(await client.keys('*')), ...(await client.mget(await client.keys('*')))].join();
  client.disconnect();
  await redis.stop();
  await ingress.program.waitForOutput(/Redis is down/);

  const spans = () => collector.requests.map(({ raw }) => raw).join();
  for (const id of replies.map(({ headers }) => headers.get('x-request-id'))) {
    await eventually(() => expect([spans(), JSON.stringify(events)].every((text) => text.includes(id))).toBe(true));
  }
  const services = [ingress, discovery, adapter];
  const texts = (responses) => Promise.all(responses.map(async (response) => (await response).text()));
  const places = {
    logs: services.map(({ program }) => program.output).join(),
    events: JSON.stringify(events),
    spans: spans(),
    metrics: (await texts(services.map(({ metricsUrl }) => fetch(`${metricsUrl}/metrics`)))).join(),
    stored,
  };
  for (const text of Object.values(places)) expect(text).toContain('acme');
  const admin = (await texts(ADMIN_ROUTES.map((path) => ingress.get(path, bearer('admin'))))).join();
  expect(admin).toContain(engine.url);
  for (const [place, text] of Object.entries({ ...places, admin })) {
    expect([place, /.{0,200}MARKER.{0,40}/.exec(text)?.[0]]).toEqual([place, undefined]);
  }
});
