import {
  configFile,
  eventually,
  type Service,
  startScriptedEngine,
  startService,
  useSandbox,
  type ScriptedEngine,
} from '@turnout/test-support';
import { type ProviderStandIn, startProvider } from '../support/providers';

const sandbox = useSandbox('suite');
const GATEWAY_KEY = 'gateway-tenant-key';
const ADMIN_KEY = 'gateway-admin-key';
const OWN_KEYS = { openai: 'callers-openai-key', anthropic: 'callers-anthropic-key', gemini: 'callers-gemini-key' };
const bearer = (key: string) => ({ authorization: `Bearer ${key}` });
let providers: Record<'openai' | 'anthropic' | 'gemini' | 'xai' | 'keyless' | 'down', ProviderStandIn>;
let engine: ScriptedEngine, gateway: Service;

beforeAll(async () => {
  const byok = (kind: keyof typeof OWN_KEYS) =>
    startProvider(sandbox, kind, { keys: [`${kind}-secret-key`, OWN_KEYS[kind]] });
  providers = {
    openai: await byok('openai'),
    anthropic: await byok('anthropic'),
    gemini: await byok('gemini'),
    xai: await startProvider(sandbox, 'xai', { models: ['grok-4', 'gpt-4.1'] }),
    keyless: await startProvider(sandbox, 'openai', { models: ['bring-one'], keys: ['callers-other-key'] }),
    down: await startProvider(sandbox, 'openai', { models: ['late-model'], keys: ['late-secret-key'] }),
  };
  providers.down.down = true;
  engine = await startScriptedEngine(sandbox);
  const { openai, anthropic, gemini, xai, keyless, down } = providers;
  const config = configFile(sandbox, {
    api_key: GATEWAY_KEY,
    admin_key: ADMIN_KEY,
    log_level: 'debug',
    workers: [
      ...[openai, gemini].map(({ worker }) => ({ ...worker, byok: true })),
      { url: `${anthropic.url}/v1/`, provider: 'anthropic', api_key_env: 'KEY_FOR_ANTHROPIC', byok: true },
      { url: keyless.url, provider: 'openai', byok: true, models: keyless.models },
      xai.worker,
      down.worker,
      { url: engine.url },
    ],
    model_aliases: { 'gpt-alias': 'gemini-2.5-pro' },
    fallbacks: { 'gpt-4o-2024-08-06': ['gemini-2.5-pro'] },
    workflows: { flow: { roles: [{ name: 'one', models: ['gpt-5', 'gemini-2.5-pro'] }], final: { model: 'gpt-5' } } },
    health_check_interval_secs: 0.2,
  });
  gateway = await startService(sandbox, 'serve', ['--config', config], { env: { KEY_FOR_ANTHROPIC: anthropic.key } });
  await gateway.ready(6);
});

/** Who has been sent this key, anywhere in any request. */
function holdersOf(key: string): string[] {
  const servers = Object.entries({ ...providers, engine });
  const holds = ({ url, headers, raw }) => `${url} ${JSON.stringify(headers)} ${raw}`.includes(key);
  return servers.filter(([, server]) => server.requests.some(holds)).map(([name]) => name);
}
const modelIds = async () =>
  (await (await gateway.get('/v1/models', bearer(GATEWAY_KEY))).json()).data.map(({ id }) => id);

test('models are read page by page and merged, while one provider is down and after it returns', async () => {
  const { openai, anthropic, gemini } = providers;
  const expected = [
    ...openai.models,
    ...anthropic.models,
    ...gemini.models,
    'claude-haiku-4-5',
    'grok-4',
    'grok-4-latest',
    'bring-one',
  ];
  expect((await modelIds()).sort()).toEqual([...expected, 'm', 'gpt-alias', 'flow'].sort());
  providers.down.down = false;
  await eventually(async () => expect(await modelIds()).toContain('late-model'));
});

test("each worker's key reaches its own provider in its own header, and the gateway's keys reach none", async () => {
  for (const model of ['gpt-5', 'claude-haiku-4-5', 'gemini-2.5-pro', 'grok-4', 'm']) {
    const headers = { ...bearer(GATEWAY_KEY), 'x-api-key': ADMIN_KEY, 'x-goog-api-key': GATEWAY_KEY };
    expect((await gateway.chat({ model }, { headers })).status).toBe(200);
  }
  for (const name of ['openai', 'anthropic', 'gemini', 'xai']) expect(holdersOf(providers[name].key)).toEqual([name]);
  expect(providers.anthropic.calls.at(-1).headers).toMatchObject({
    'x-api-key': providers.anthropic.key,
    'anthropic-version': '2023-06-01',
  });
  expect([...holdersOf(GATEWAY_KEY), ...holdersOf(ADMIN_KEY)]).toEqual([]);
});

test("a caller's keys each reach their own provider, in place of the worker's", async () => {
  const native = { ...bearer(GATEWAY_KEY), 'x-api-key': OWN_KEYS.anthropic, 'x-goog-api-key': OWN_KEYS.gemini };
  for (const model of ['gpt-5', 'claude-haiku-4-5', 'gemini-2.5-pro', 'grok-4', 'm']) {
    expect((await gateway.chat({ model }, { headers: native })).status).toBe(200);
  }
  const headers = { 'x-api-key': GATEWAY_KEY, ...bearer(OWN_KEYS.openai) };
  expect((await gateway.chat({ model: 'gpt-5' }, { headers })).status).toBe(200);
  expect((await gateway.get('/v1/models', headers)).status).toBe(200);
  for (const [name, key] of Object.entries(OWN_KEYS)) {
    expect(holdersOf(key)).toEqual([name]);
    expect(JSON.stringify(providers[name].calls.at(-1).headers)).not.toContain(providers[name].key);
  }
});

test.each([
  ['a provider without byok', 'grok-4', 'stray-1'],
  ['an own engine', 'm', 'stray-2'],
  ['the target of an alias', 'gpt-alias', 'stray-3'],
  ["a workflow's models", 'flow', 'stray-4'],
  ['a name that two providers serve', 'gpt-4.1', 'stray-5'],
  ['a provider that its prefix rules out', 'gpt-5', 'sk-ant-stray'],
])("a caller's key is not sent to %s", async (_where, model, key) => {
  const reply = await gateway.chat({ model }, { headers: { 'x-api-key': GATEWAY_KEY, ...bearer(key) } });
  expect([reply.status, holdersOf(key)]).toEqual([200, []]);
});

test("a caller's key does not follow a fallback, and its throttling pauses nobody else", async () => {
  providers.openai.plans.push({ fault: 'throttled' });
  const headers = { 'x-api-key': GATEWAY_KEY, ...bearer(OWN_KEYS.openai) };
  expect(await (await gateway.chat({ model: 'gpt-4o-2024-08-06' }, { headers })).json()).toMatchObject({
    model: 'gemini-2.5-pro',
  });
  expect(holdersOf(OWN_KEYS.openai)).toEqual(['openai']);
  expect(await gateway.metric('turnout_upstream_throttles_total')).toBe(0);
});

test("a provider with no key of the gateway's serves only callers who bring one", async () => {
  const ask = (headers) => gateway.chat({ model: 'bring-one' }, { headers: { 'x-api-key': GATEWAY_KEY, ...headers } });
  expect([(await ask({})).status, (await ask(bearer('callers-other-key'))).status]).toEqual([401, 200]);
});

test.each([
  ['openai', 'gpt-5'],
  ['xai', 'grok-4'],
  ['anthropic', 'claude-haiku-4-5'],
  ['gemini', 'gemini-2.5-pro'],
])("%s's refusal of the gateway's own key is not the client's fault", async (name, model) => {
  providers[name].plans.push({ fault: 'bad_key' });
  const reply = await gateway.chat({ model }, { headers: bearer(GATEWAY_KEY) });
  expect([reply.status, reply.headers.get('x-should-retry')]).toEqual([502, 'false']);
  expect((await reply.json()).error.message).toMatch(/^the provider refused the gateway's own key/);
});

test("a refusal of the gateway's key leads to a fallback, and one of the caller's goes to the caller", async () => {
  const ask = (headers) => gateway.chat({ model: 'gpt-4o-2024-08-06' }, { headers });
  providers.openai.plans.push({ fault: 'bad_key' });
  expect(await (await ask(bearer(GATEWAY_KEY))).json()).toMatchObject({ model: 'gemini-2.5-pro' });
  expect((await ask({ 'x-api-key': GATEWAY_KEY, ...bearer('callers-wrong-key') })).status).toBe(401);
});

test.each(['gpt-5', 'claude-haiku-4-5'])("no header of %s names the gateway's account", async (model) => {
  const reply = await gateway.chat({ model }, { headers: bearer(GATEWAY_KEY) });
  expect(reply.status).toBe(200);
  expect([...reply.headers.values()].join()).not.toContain('account-');
});

test('a redirect is not followed, by the gateway or the client', async () => {
  const sentBefore = engine.requests.length;
  providers.anthropic.plans.push({ redirectTo: `${engine.url}/v1/messages` });
  const reply = await gateway.chat({ model: 'claude-haiku-4-5' }, { headers: bearer(GATEWAY_KEY) });
  expect([reply.status, reply.headers.get('location'), engine.requests.length]).toEqual([502, null, sentBefore]);
});

test('no key is in the debug log or the list of workers', async () => {
  const shown = gateway.program.output + JSON.stringify(await gateway.workers(bearer(ADMIN_KEY)));
  expect(shown).toContain('request completed');
  expect(shown).not.toMatch(/-secret-key|callers-\w+-key|gateway-\w+-key/);
});
