import { request } from 'undici';
import { configFile, startService, startSplitGateway } from './gateway';
import type { Sandbox } from './sandbox';
import { type EngineRequest, replyJson } from './scripted-engine';
import { startRedis } from './servers';

/** Three ingresses on one Redis and one NATS. Each tenant's key is `key-` and its id. */
export async function startLimitedFleet(sandbox: Sandbox, tenantIds: string[], settings) {
  const redis = await startRedis(sandbox);
  const tenants = tenantIds.map((id) => ({ id, api_key: `key-${id}` }));
  const file = configFile(sandbox, { ...settings, tenants });
  const { ingress, nats, args } = await startSplitGateway(sandbox, ['--config', file, '--redis', redis.url]);
  const ingresses = [ingress, ...(await Promise.all([1, 2].map(() => startService(sandbox, 'ingress', args))))];
  await Promise.all(ingresses.map((each) => each.ready(settings.workers.length)));
  return { ingresses, redis, nats };
}

/** One chat request, cheaper than `fetch`. Resolves to the gateway's error code, the status, or `broken`. */
export async function chatAs(
  { url }: { url: string },
  tenant: string,
  fields = {},
  { headers = {}, signal = null } = {},
) {
  try {
    const reply = await request(`${url}/v1/chat/completions`, {
      method: 'POST',
      headers: { authorization: `Bearer key-${tenant}`, 'content-type': 'application/json', ...headers },
      body: JSON.stringify({ model: 'm', messages: [{ role: 'user', content: 'Hi' }], user: tenant, ...fields }),
      signal,
    });
    await reply.body.text();
    return String(reply.headers['x-turnout-error'] ?? reply.statusCode);
  } catch {
    return 'broken';
  }
}

/** Makes `count` calls, `width` at a time. */
export async function inParallel<T>(count: number, width: number, call: (index: number) => Promise<T>): Promise<T[]> {
  const results: T[] = [];
  let next = 0;
  const work = async () => {
    while (next < count) results.push(await call(next++));
  };
  await Promise.all(Array.from({ length: width }, work));
  return results;
}

/** No more than the gateway's estimate, so that a request of N tokens never runs into debt. */
export const PROMPT_TOKENS = 1;
/** More than the gateway's estimate, as a provider's count is for a short prompt. */
const METERED_PROMPT_TOKENS = 20;

/** Answers with all the output that the request allows. */
export function answerInFull({ body, response }: EngineRequest, prompt_tokens = PROMPT_TOKENS): void {
  const choices = [{ index: 0, message: { role: 'assistant', content: 'Hello' }, finish_reason: 'length' }];
  const usage = { prompt_tokens, completion_tokens: body.max_tokens, prompt_tokens_details: { cached_tokens: 0 } };
  replyJson(response, 200, { choices, usage });
}

/** A provider's tokens-per-minute limit, as OpenAI keeps it: charged on arrival, and told in headers. */
export function meteredUpstream(tokensPerMinute: number, { startsUsed = 0 } = {}) {
  const perMs = tokensPerMinute / 60_000;
  const upstream = { calls: 0, refusals: 0, onPost };
  let [used, atMs] = [startsUsed, undefined];
  function onPost(call: EngineRequest): void {
    const nowMs = performance.now();
    [used, atMs] = [Math.max(0, used - (nowMs - (atMs ?? nowMs)) * perMs), nowMs];
    const tokens = METERED_PROMPT_TOKENS + call.body.max_tokens;
    const waitMs = Math.ceil((used + tokens - tokensPerMinute) / perMs);
    upstream.calls++;
    if (waitMs <= 0) used += tokens;
    call.response.setHeader('x-ratelimit-limit-tokens', tokensPerMinute);
    call.response.setHeader('x-ratelimit-remaining-tokens', Math.floor(tokensPerMinute - used));
    call.response.setHeader('x-ratelimit-reset-tokens', `${(used / perMs / 1000).toFixed(3)}s`);
    if (waitMs <= 0) return answerInFull(call, METERED_PROMPT_TOKENS);
    upstream.refusals++;
    call.response.setHeader('retry-after-ms', waitMs);
    replyJson(call.response, 429, { error: { message: 'Rate limit reached', code: 'rate_limit_exceeded' } });
  }
  return upstream;
}
