import {
  configFile,
  eventually,
  freePort,
  runTurnout,
  type Service,
  startNats,
  startRedis,
  startScriptedEngine,
  startService,
  useSandbox,
} from '@turnout/test-support';
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { type AddressInfo, connect, createServer as createTcpServer } from 'node:net';
import { join } from 'node:path';
import { createServer } from 'node:tls';
import { startProvider } from '../../support/providers';
import { startMlx, startOllama, startSglang, startTrtllm, startVllm } from '../../support/runtime-stand-ins';
import { addWorker, call, QUICK, read } from './admin';

describe('a fleet of every runtime', () => {
  const sandbox = useSandbox('suite');
  let gateway: Service;
  let engines;

  beforeAll(async () => {
    engines = {
      vllm: await startVllm(sandbox, { model: 'vllm' }),
      lockedVllm: await startVllm(sandbox, { model: 'lockedVllm', adminRoutes: false }),
      sglang: await startSglang(sandbox, { model: 'sglang' }),
      oldSglang: await startSglang(sandbox, { model: 'oldSglang', old: true }),
      trtllm: await startTrtllm(sandbox, { model: 'trtllm' }),
      ollama: await startOllama(sandbox, { model: 'ollama' }),
      mlx: await startMlx(sandbox, { model: 'mlx' }),
      generic: await startScriptedEngine(sandbox, { models: ['generic'] }),
    };
    gateway = await (await startService(sandbox, 'serve', [...QUICK, '--worker-urls', ...urls()])).ready(8);
  });

  const urls = () => Object.values<{ url: string }>(engines).map(({ url }) => url);

  it.each([
    ['vllm', 'vllm', 40_960, 16_000, 5],
    ['sglang', 'sglang', 40_960, 100_000, 6],
    ['oldSglang', 'sglang', null, 100_000, -1],
    ['trtllm', 'trtllm', null, 3_200, 7],
    ['ollama', 'ollama', 4_096, null, -1],
    ['mlx', 'mlx', null, null, -1],
    ['generic', 'generic', null, null, -1],
  ])('knows %s, its window, cache and load', async (name, runtime_type, context_tokens, cache_tokens, load) => {
    await eventually(async () => {
      const { workers } = await read(gateway, `/workers?model=${name}`);
      expect(workers).toMatchObject([{ runtime_type, cache_tokens, models: [{ id: name, context_tokens }] }]);
      const loads = (await read(gateway, '/get_loads')).workers;
      expect(loads.find(({ worker }) => worker === engines[name].url).load).toBe(load);
    });
  });

  it('has posted nothing to any of them', () => {
    for (const name in engines) expect(engines[name].requests).toEqual([]);
  });

  it('flushes those that can, and says why not for the rest', async () => {
    const { status, body } = await call(gateway, 'POST', '/flush_cache');
    expect([status, body]).toMatchObject([206, { status: 'partial_success', workers_flushed: 3, total_workers: 8 }]);
    expect(body.successful.sort()).toEqual([engines.vllm.url, engines.sglang.url, engines.oldSglang.url].sort());
    expect(body.failed).toContainEqual({
      worker: engines.lockedVllm.url,
      error: expect.stringContaining('VLLM_SERVER_DEV_MODE'),
    });
    expect(engines.vllm.requests.map(({ url }) => url)).toEqual(['/reset_prefix_cache']);
  });

  it('asks MLX in chat without trying a route that it lacks', async () => {
    const reply = await gateway.post('/v1/responses', { model: 'mlx', input: 'Hi' });
    expect([reply.status, engines.mlx.requests.map(({ url }) => url)]).toEqual([200, ['/v1/chat/completions']]);
  });

  it('has the doctor name the flags that each lacks', async () => {
    const [nats, redis] = [await startNats(sandbox), await startRedis(sandbox)];
    const { status, stdout } = await runTurnout([
      'doctor',
      '--nats',
      nats.url,
      '--redis',
      redis.url,
      '--worker-urls',
      ...urls(),
    ]);
    const about = (subject: string) => stdout.split(/\n(?=\S)/).find((entry) => entry.includes(` ${subject}:`));
    expect(about('NATS')).toMatch(/^ok/);
    expect(about('Redis')).toContain('appendonly');
    expect(about(engines.vllm.url)).toContain('--enable-prompt-tokens-details');
    expect(about(engines.oldSglang.url)).toMatch(/--enable-cache-report.*--enable-metrics/s);
    expect(about(engines.ollama.url)).toMatch(/4096 tokens.*OLLAMA_CONTEXT_LENGTH/);
    expect(about(engines.trtllm.url)).toMatch(/^ok/);
    expect(status).toBe(0);
  });

  it('has the doctor fail for what it cannot reach', async () => {
    const address = `127.0.0.1:${await freePort()}`;
    const args = [
      '--nats',
      `nats://${address}`,
      '--redis',
      `redis://:secret@${address}`,
      '--worker-urls',
      `http://${address}`,
    ];
    const { status, stdout } = await runTurnout(['doctor', ...args]);
    expect([status, stdout.match(/^FAIL.*REFUSED/gm)?.length]).toEqual([1, 3]);
    expect(stdout).not.toContain('secret');
  });
});

describe('one engine', () => {
  const sandbox = useSandbox();

  it('is passed over while it reports a queue that the gateway did not make', async () => {
    const [busy, idle] = [await startVllm(sandbox, { waiting: 200 }), await startVllm(sandbox, { waiting: 0 })];
    const gateway = await (
      await startService(sandbox, 'serve', [...QUICK, '--worker-urls', busy.url, idle.url])
    ).ready(2);
    await eventually(async () =>
      expect((await read(gateway, '/get_loads')).workers.map(({ load }) => load)).not.toContain(-1),
    );
    for (let turn = 0; turn < 10; turn++)
      await gateway.chat({ messages: [{ role: 'user', content: crypto.randomUUID() }] });
    expect([busy.requests.length, idle.requests.length]).toEqual([0, 10]);
    await gateway.chat({ messages: [{ role: 'user', content: 'A prompt of many blocks. '.repeat(200) }] });
    const indexBlocks = () => gateway.metric('turnout_prefix_index_blocks');
    expect(await indexBlocks()).toBeGreaterThan(0);
    expect((await call(gateway, 'POST', '/flush_cache')).body).toMatchObject({
      successful: [idle.url],
      failed: [{ worker: busy.url, error: expect.stringContaining('keeps its cache') }],
    });
    expect(await indexBlocks()).toBe(0);
  });

  it("answers to Ollama's name for a model without its default tag", async () => {
    const engine = await startOllama(sandbox);
    const gateway = await (await startService(sandbox, 'serve', ['--worker-urls', engine.url])).ready();
    expect((await gateway.chat({ model: 'm' })).status).toBe(200);
    expect(engine.requests[0].body.model).toBe('m:latest');
  });

  it('is not failed by a doctor that was not given its key, but is for a wrong one', async () => {
    const [provider, nats] = [await startProvider(sandbox, 'openai'), await startNats(sandbox)];
    const config = (api_key: string) => [
      '--config',
      configFile(sandbox, { workers: [{ ...provider.worker, api_key }] }),
    ];
    await (await startService(sandbox, 'serve', ['--nats', nats.url, ...config(provider.key)])).ready();
    const [keyless, wrong] = await Promise.all([
      runTurnout(['doctor', '--nats', nats.url]),
      runTurnout(['doctor', ...config('wrong')]),
    ]);
    expect(keyless).toMatchObject({ status: 0, stdout: expect.stringMatching(/^warn.*asks for a key/m) });
    expect(wrong).toMatchObject({ status: 1, stdout: expect.stringMatching(/^FAIL.*401/m) });
  });

  /** An engine behind TLS, and whatever reached its port as it was sent. */
  async function startTlsEngine() {
    const [engine, dir] = [await startScriptedEngine(sandbox), sandbox.dir()];
    const [key, cert] = [join(dir, 'key.pem'), join(dir, 'cert.pem')];
    const subject = ['-subj', '/CN=engine', '-addext', 'subjectAltName=IP:127.0.0.1'];
    const flags = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:prime256v1', '-nodes', '-keyout', key, '-out', cert];
    execFileSync('openssl', ['req', '-x509', ...flags, ...subject], { stdio: 'ignore' });
    const front = createServer({ key: readFileSync(key), cert: readFileSync(cert) }, (socket) =>
      socket
        .on('error', () => undefined)
        .pipe(connect(engine.port, '127.0.0.1').on('error', () => undefined))
        .pipe(socket),
    );
    const port = await freePort();
    await once(front.listen(port, '127.0.0.1'), 'listening');
    sandbox.defer(() => front.close());
    const wire: Buffer[] = [];
    const tap = createTcpServer((socket) =>
      socket
        .on('error', () => undefined)
        .on('data', (bytes) => wire.push(bytes))
        .pipe(connect(port, '127.0.0.1').on('error', () => socket.destroy()))
        .pipe(socket),
    );
    await once(tap.listen(0, '127.0.0.1'), 'listening');
    sandbox.defer(() => tap.close());
    return { port: (tap.address() as AddressInfo).port, cert, wire };
  }

  it('is found to speak https when its address has no scheme', async () => {
    const { port, cert } = await startTlsEngine();
    const gateway = await startService(sandbox, 'serve', QUICK, { env: { NODE_EXTRA_CA_CERTS: cert } });
    const id = await addWorker(gateway, { url: `127.0.0.1:${port}` });
    expect((await read(gateway, `/workers/${id}`)).url).toBe(`https://127.0.0.1:${port}`);
    expect((await gateway.chat()).status).toBe(200);
    expect((await call(gateway, 'PUT', `/workers/${id}`, { url: `https://127.0.0.1:${port}` })).status).toBe(202);
    expect((await read(gateway, `/workers/${id}`)).url).toBe(`https://127.0.0.1:${port}`);
  });

  it.each([false, true])(
    'is not sent its key in the clear when its certificate is not trusted (checks off: %s)',
    async (disable_health_check) => {
      const { port, wire } = await startTlsEngine();
      const gateway = await startService(sandbox, 'serve', QUICK);
      const { body } = await call(gateway, 'POST', '/workers', {
        url: `127.0.0.1:${port}`,
        api_key: 'sk-marker',
        models: ['m'],
        health: { disable_health_check },
      });
      await eventually(() => expect(Buffer.concat(wire).toString().split('GET /health').length).toBeGreaterThan(4));
      expect((await gateway.chat()).status).toBe(503);
      expect(Buffer.concat(wire).toString()).not.toContain('sk-marker');
      expect((await read(gateway, body.location)).last_error).toMatch(/self.signed certificate/);
    },
  );
});
