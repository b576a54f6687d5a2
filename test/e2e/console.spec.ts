import { writeFileSync } from 'node:fs';
import { stringify } from 'yaml';
import {
  answerAsAgent,
  configFile,
  eventually,
  holdNextCall,
  okJson,
  refusalOf,
  startRedis,
  startScriptedEngine,
  startService,
  startSplitGateway,
  useSandbox,
} from '@turnout/test-support';

const sandbox = useSandbox();
const ADMIN = { authorization: 'Bearer admin-secret' };
const ACME = { headers: { authorization: 'Bearer acme-secret' } };
const SETTINGS = {
  admin_key: 'admin-secret',
  tenants: [{ id: 'acme', api_key: 'acme-secret' }],
  limits: [{ per: 'tenant', max_concurrent: 1, queue_size: 5 }],
};

it("shows every replica's traffic, queues and settings from any one of them", async () => {
  const [engine, redis] = await Promise.all([startScriptedEngine(sandbox), startRedis(sandbox)]);
  engine.onPost = answerAsAgent;
  const flags = ['--config', configFile(sandbox, SETTINGS), '--worker-urls', engine.url, '--redis', redis.url];
  const { ingress: first, args } = await startSplitGateway(sandbox, flags);
  const otherConfig = configFile(sandbox, SETTINGS);
  const second = await startService(sandbox, 'ingress', [...args, '--config', otherConfig]);
  await Promise.all([first.ready(), second.ready()]);
  const read = (path) => okJson(first.get(`/console/api/${path}`, ADMIN));

  const messages = [{ role: 'user', content: 'a private prompt' }];
  for (const ingress of [first, second, second]) await okJson(ingress.chat({ messages }, ACME));
  const held = holdNextCall(engine);
  const replies = [okJson(second.chat({}, ACME))];
  await held;
  replies.push(okJson(first.chat({}, ACME)), okJson(second.chat({}, ACME)));
  await eventually(async () =>
    expect(await read('overview')).toMatchObject({
      in_flight: 3,
      workers: [{ url: engine.url, in_flight: 1, requests: 3, cache_reuse: null }],
      tenants: [{ id: 'acme', requests: 3, input_tokens: 30, output_tokens: 6 }],
      budgets: [{ scope: 'tenant', names: ['acme'], queued: 2, slots: { used: 1, limit: 1 } }],
    }),
  );
  // A replica that is slow to answer is left out.
  const requests = await eventually(async () => {
    const { requests } = await read('requests');
    expect(requests.map(({ decision }) => decision.policy)).toEqual(Array(3).fill('least_wait'));
    expect((await read(`requests?match=${requests[1].request_id}`)).requests).toEqual([requests[1]]);
    return requests;
  });
  expect(new Set(requests.map(({ ingress }) => ingress)).size).toBe(2);
  expect(JSON.stringify([requests, await read('overview')])).not.toMatch(/secret|private/);
  answerAsAgent(await held);
  await Promise.all(replies);
  // Reading a budget takes nothing from it.
  await eventually(async () => expect((await read('overview')).budgets[0].slots.used).toBe(0));

  const digests = async () => new Set((await read('overview')).nodes.map(({ config_digest }) => config_digest)).size;
  expect(await digests()).toBe(1);
  writeFileSync(otherConfig, stringify({ ...SETTINGS, policy: 'random' }));
  await eventually(async () => expect(await digests()).toBe(2));

  second.program.signal('SIGKILL');
  await eventually(async () => expect((await read('overview')).tenants[0].requests).toBe(2));
});

it('serves the page to anyone, and its data to the admin alone', async () => {
  const gateway = await startService(sandbox, 'serve', ['--config', configFile(sandbox, SETTINGS)]);
  for (const path of ['/console', '/console/', '/console/main.js', '/console/main.css']) {
    const { status, headers } = await gateway.get(path);
    expect([path, status]).toEqual([path, 200]);
    expect(headers.get('content-security-policy')).toContain("default-src 'none'");
  }
  expect(await refusalOf(gateway.get('/console/missing.js'))).toBe('404 route_not_found');
  for (const path of ['overview', 'requests', 'replays', `replays/${'0'.repeat(64)}`]) {
    expect(await refusalOf(gateway.get(`/console/api/${path}`))).toBe('401 invalid_api_key');
    expect(await refusalOf(gateway.get(`/console/api/${path}`, ACME.headers))).toBe('403 forbidden');
  }
  for (const path of ['replays/nonsense', `requests?match=${'x'.repeat(257)}`]) {
    expect(await refusalOf(gateway.get(`/console/api/${path}`, ADMIN))).toBe('400 invalid_request');
  }
});
