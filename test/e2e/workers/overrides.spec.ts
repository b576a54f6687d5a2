import {
  configFile,
  eventually,
  sleep,
  startNats,
  startScriptedEngine,
  startService,
  useSandbox,
} from '@turnout/test-support';
import { connect } from 'nats';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { addWorker, call, QUICK, read } from './admin';

describe("the API's changes to a worker from another source", () => {
  const sandbox = useSandbox();

  it('are written once, whatever the order of their health settings', async () => {
    const [engine, nats] = [await startScriptedEngine(sandbox), await startNats(sandbox)];
    const config = configFile(sandbox, { workers: [{ url: engine.url, health: { failure_threshold: 5 } }] });
    const gateway = await (await startService(sandbox, 'serve', ['--nats', nats.url, '--config', config])).ready();
    const [{ id }] = await gateway.workers();
    const connection = await connect({ servers: nats.url });
    sandbox.defer(() => connection.close());
    const registry = await connection.jetstream().views.kv('turnout_workers', { bindOnly: true });
    const { revision } = await registry.get(id);
    await call(gateway, 'PATCH', `/workers/${id}`, { health: { timeout_secs: 9 } });
    await sleep(500);
    expect((await registry.get(id)).revision).toBe(revision + 1);
    expect((await read(gateway, `/workers/${id}`)).health).toEqual({ timeout_secs: 9, failure_threshold: 5 });
  });

  it('stand when a configured worker is deleted and added again', async () => {
    const [engine, other] = [await startScriptedEngine(sandbox), await startScriptedEngine(sandbox)];
    const gateway = await (await startService(sandbox, 'serve', [...QUICK, '--worker-urls', engine.url])).ready();
    const path = `/workers/${(await gateway.workers())[0].id}`;
    await call(gateway, 'DELETE', path);
    await addWorker(gateway, { url: engine.url, labels: { by: 'api' } });
    // It takes another pass over the config for this one to turn ready.
    await addWorker(gateway, { url: other.url });
    expect(await read(gateway, path)).toMatchObject({ source: 'api', labels: { by: 'api' } });
  });

  it("do not hand a pod's key to the next pod at its address", async () => {
    const engine = await startScriptedEngine(sandbox);
    const status = { phase: 'Running', podIP: '127.0.0.1', conditions: [{ type: 'Ready', status: 'True' }] };
    let uid = 'first';
    // Every watch ends at once, so the pods are listed again and again.
    const answer = (request, response) => {
      const list = { metadata: { resourceVersion: '1' }, items: [{ metadata: { name: uid, uid }, status }] };
      response
        .setHeader('content-type', 'application/json')
        .end(request.url.includes('watch=') ? '' : JSON.stringify(list));
    };
    const kubeconfig = sandbox.file(
      'kubeconfig',
      JSON.stringify({
        clusters: [{ name: 'c', cluster: { server: await listen(answer), 'insecure-skip-tls-verify': true } }],
        users: [{ name: 'u', user: {} }],
        contexts: [{ name: 'c', context: { cluster: 'c', user: 'u' } }],
        'current-context': 'c',
      }),
    );
    const flags = ['--service-discovery', '--kubeconfig', kubeconfig, '--selector', 'app=m'];
    const gateway = await (
      await startService(sandbox, 'serve', [...QUICK, ...flags, '--service-discovery-port', engine.port])
    ).ready();
    const keySent = async () => {
      expect((await gateway.chat()).status).toBe(200);
      return engine.requests.at(-1).headers.authorization;
    };
    const path = `/workers/${(await gateway.workers())[0].id}`;
    await call(gateway, 'PATCH', path, { api_key: 'of-the-first' });
    await eventually(async () => expect(await keySent()).toBe('Bearer of-the-first'));

    uid = 'second';
    await eventually(async () =>
      expect(await read(gateway, path)).toMatchObject({ status: 'ready', labels: { 'smg.ai/pod-uid': 'second' } }),
    );
    expect(await keySent()).toBeUndefined();
  });

  async function listen(answer): Promise<string> {
    const server = createServer(answer);
    await once(server.listen(0, '127.0.0.1'), 'listening');
    sandbox.defer(() => server.close().closeAllConnections());
    return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  }
});
