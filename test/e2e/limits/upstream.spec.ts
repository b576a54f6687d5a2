import { answerChat, configFile, eventually, replyJson, startScriptedEngine } from '@turnout/test-support';
import { startService, startSplitGateway, useSandbox } from '@turnout/test-support';
import OpenAI from 'openai';
import { meteredUpstream } from '../../support/limited-fleet';

const sandbox = useSandbox();

async function serve(settings = {}, worker = {}) {
  const engine = await startScriptedEngine(sandbox);
  const file = configFile(sandbox, { workers: [{ url: engine.url, ...worker }], ...settings });
  return { engine, gateway: await (await startService(sandbox, 'serve', ['--config', file])).ready() };
}

describe('a burst from the SDK at an upstream with a tokens-per-minute limit', () => {
  const LIMIT = 600_000;

  async function burst(gateway, count, tokens) {
    const client = new OpenAI({ baseURL: `${gateway.url}/v1`, apiKey: 'none' });
    const body = {
      model: 'm',
      max_tokens: tokens,
      messages: [{ role: 'user' as const, content: 'Hi' }],
    };
    await Promise.all(Array.from({ length: count }, () => client.chat.completions.create(body)));
  }

  it('completes with under 5% refused, when the limit is configured', async () => {
    const { engine, gateway } = await serve({ limits: [{ per: 'worker', tokens_per_minute: LIMIT }] });
    const upstream = meteredUpstream(LIMIT);
    engine.onPost = upstream.onPost;
    await burst(gateway, 106, 6000);
    expect(upstream.calls - upstream.refusals).toBe(106);
    expect(upstream.refusals / upstream.calls).toBeLessThan(0.05);
  });

  it("does so from a provider's headers alone, from a cold start, when others have used most of the limit", async () => {
    const { engine, gateway } = await serve({}, { provider: 'openai', api_key: 'k', models: ['m'] });
    const upstream = meteredUpstream(LIMIT, { startsUsed: 0.98 * LIMIT });
    engine.onPost = upstream.onPost;
    await burst(gateway, 80, 300);
    expect(upstream.calls - upstream.refusals).toBe(80);
    expect(upstream.refusals / upstream.calls).toBeLessThan(0.05);
  });
});

it('waits out a 429 and a 529 without opening the breaker, and does not retry a spent quota', async () => {
  const { engine, gateway } = await serve({ cb_failure_threshold: 1 });
  const [statuses, times] = [[429, 529], []];
  engine.onPost = (call) => {
    times.push(performance.now());
    if (statuses.length > 0) return replyJson(call.response.setHeader('retry-after-ms', 300), statuses.shift(), {});
    return gateway
      .metric('turnout_worker_breakers_open')
      .then((open) => (open ? call.response.destroy() : answerChat(call)));
  };
  expect((await gateway.chat()).status).toBe(200);
  expect(Math.min(times[1] - times[0], times[2] - times[1])).toBeGreaterThan(295);

  engine.reset();
  engine.onPost = ({ response }) => replyJson(response, 429, { error: { code: 'insufficient_quota', message: 'Pay' } });
  const client = new OpenAI({ baseURL: `${gateway.url}/v1`, apiKey: 'none' });
  await expect(client.chat.completions.create({ model: 'm', messages: [] })).rejects.toMatchObject({
    code: 'insufficient_quota',
  });
  expect(engine.requests).toHaveLength(1);
});

it('pauses every replica on one refusal, and warns that without Redis their limits are their own', async () => {
  const engine = await startScriptedEngine(sandbox);
  const file = configFile(sandbox, { workers: [{ url: engine.url }], limits: [{ per: 'model', max_concurrent: 5 }] });
  const { ingress, args } = await startSplitGateway(sandbox, ['--config', file]);
  const other = await (await startService(sandbox, 'ingress', args)).ready();
  await ingress.ready();
  engine.onPost = ({ response }) => replyJson(response.setHeader('retry-after', 200), 429, { error: 'slow down' });
  expect(await (await ingress.chat()).json()).toEqual({ error: 'slow down' });

  engine.onPost = answerChat;
  await eventually(async () => {
    const { headers } = await other.chat();
    expect(headers.get('x-turnout-error')).toBe('rate_limit_exceeded');
    expect(Number(headers.get('retry-after'))).toBeGreaterThan(150);
  });
  await other.program.waitForOutput(/"level":"warn".*limits are kept per process without Redis/);
});
