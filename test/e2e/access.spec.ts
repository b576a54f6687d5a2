import { configFile, eventually, startScriptedEngine, startService, useSandbox } from '@turnout/test-support';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { stringify } from 'yaml';

const sandbox = useSandbox('suite');
let gateway, file, base;

beforeAll(async () => {
  base = { worker_urls: [(await startScriptedEngine(sandbox)).url] };
  file = configFile(sandbox, base);
  gateway = await (await startService(sandbox, 'serve', ['--config', file])).ready();
});

let generation = 0;
async function configure(settings) {
  // The alias shows when this very file is in force.
  const marker = `generation-${++generation}`;
  writeFileSync(file, stringify({ ...base, ...settings, model_aliases: { [marker]: 'm' } }));
  gateway.program.signal('SIGHUP');
  await eventually(async () =>
    expect((await call('GET', `/v1/models/${marker}`, { 'x-api-key': 'user' })).status).toBe(200),
  );
}

// fetch does not let a caller set Host.
async function call(method, path, headers = {}) {
  const [reply] = await once(
    request(gateway.url + path, { method, headers }).end(method === 'POST' ? '{}' : undefined),
    'response',
  );
  return { status: reply.statusCode, headers: reply.headers, text: (await reply.toArray()).join('') };
}
const statuses = async (headers) => [
  (await call('POST', '/v1/chat/completions', headers)).status,
  (await call('GET', '/v1/models', headers)).status,
  (await call('GET', '/workers', headers)).status,
];

it('is open on loopback with no key, but not to foreign pages or host names', async () => {
  await configure({});
  expect(await statuses({ origin: gateway.url })).toEqual([200, 200, 200]);
  expect(await statuses({ origin: 'https://page.example' })).toEqual([403, 403, 403]);
  expect(await statuses({ host: 'rebound.example' })).toEqual([403, 403, 403]);
  expect((await call('GET', '/health', { origin: 'null' })).text).toContain('cors_allowed_origins');
  expect((await call('GET', '/readiness', { host: 'rebound.example' })).text).toContain('allowed_hosts');
});

it('lets in the origins and hosts that are listed', async () => {
  await configure({ cors_allowed_origins: ['https://page.example'], allowed_hosts: ['gateway.example'] });
  const headers = { origin: 'https://page.example', host: 'gateway.example:30000' };
  expect(await statuses(headers)).toEqual([200, 200, 200]);
  for (const [method, status] of [
    ['OPTIONS', 204],
    ['POST', 200],
  ]) {
    expect(await call(method, '/v1/chat/completions', headers)).toMatchObject({
      status,
      headers: { 'access-control-allow-origin': 'https://page.example' },
    });
  }
});

it('closes the admin routes once there is an inference key and no admin key', async () => {
  await configure({ api_key: 'user' });
  expect(await statuses({})).toEqual([401, 401, 403]);
  expect(await statuses({ authorization: 'Bearer user' })).toEqual([200, 200, 403]);
  expect((await call('GET', '/workers')).text).toContain('--admin-key');
  expect((await call('GET', '/health')).status).toBe(200);
});

it('takes each kind of key only on its own routes', async () => {
  await configure({ tenants: [{ id: 'acme', api_key: 'user' }], admin_key: 'admin' });
  expect(await statuses({ 'x-api-key': 'user', origin: 'https://page.example' })).toEqual([200, 200, 403]);
  expect(await statuses({ authorization: 'bearer admin' })).toEqual([401, 401, 200]);
  expect(await statuses({ authorization: 'Bearer use' })).toEqual([401, 401, 401]);
});
