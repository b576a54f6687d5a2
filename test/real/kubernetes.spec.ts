import {
  eventually,
  okJson,
  type Service,
  sleep,
  startLlama,
  startScriptedEngine,
  startService,
  startSplitGateway,
  useSandbox,
} from '@turnout/test-support';
import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { type Kubernetes, startKubernetes } from '../support/kubernetes';

const [suite, sandbox] = [useSandbox('suite'), useSandbox()];
let cluster: Kubernetes, kubeconfig: string;

beforeAll(async () => {
  cluster = await startKubernetes(suite);
  kubeconfig = await cluster.discoveryKubeconfig();
});

const discoveryFlags = (file = kubeconfig) => ['--service-discovery', '--kubeconfig', file, '--drain-settle-secs', 0];
const portsOf = (...engines) => ({ 'smg.ai/worker-ports': engines.map(({ url }) => new URL(url).port).join() });
const forceDelete = (name: string) => cluster.kubectl('delete', 'pod', name, '--force', '--grace-period', '0');

const untilWorkersAre = (gateway: Service, engines: { url: string }[]) =>
  eventually(async () => {
    const workers = (await gateway.workers()).map(({ url, status }) => `${url} ${status}`);
    expect(workers.sort()).toEqual(engines.map(({ url }) => `${url} ready`).sort());
  });

/** Streams without a pause or a retry until stopped, and notes who served each. */
function startTraffic(gateway: Service) {
  const traffic = { served: [], failures: [], running: true, clients: [] };
  traffic.clients = [0, 1, 2].map(async () => {
    while (traffic.running) {
      const response = await gateway.chat({ model: 'tiny', stream: true, max_tokens: 40 });
      const text = await response.text();
      if (text.endsWith('[DONE]\n\n') && !text.includes('"error"')) {
        traffic.served.push(response.headers.get('x-turnout-worker'));
      } else traffic.failures.push(`${response.status} ${text.slice(-300)}`);
      await sleep(20);
    }
  });
  const stop = () => ((traffic.running = false), Promise.all(traffic.clients));
  sandbox.defer(stop);
  return { served: traffic.served, failures: traffic.failures, stop };
}

it('follows llama-server pods as they come, turn unready, terminate and go, and fails no request', async () => {
  const engines = await Promise.all([0, 1, 2].map(() => startLlama(sandbox, { slotTokens: 1024 })));
  const [a, b, c] = engines;
  const labels = { app: 'llama', tier: 'gpu' };
  const flags = [...discoveryFlags(), '--selector', 'app=llama', 'tier=gpu', '--policy', 'round_robin'];
  const { ingress, discovery, args } = await startSplitGateway(sandbox, flags);
  await cluster.addPod('a', { labels, annotations: portsOf(a) });
  await cluster.addPod('other-tier', { labels: { app: 'llama' }, annotations: portsOf(c) });
  await untilWorkersAre(ingress, [a]);

  const traffic = startTraffic(ingress);
  const untilServedBy = async (...expected) => {
    await untilWorkersAre(ingress, expected);
    const [ids, seenCount] = [(await ingress.workers()).map(({ id }) => id), traffic.served.length];
    await eventually(() => expect(new Set(traffic.served.slice(seenCount))).toEqual(new Set(ids)));
  };

  await cluster.addPod('b', { labels, annotations: portsOf(b) });
  await cluster.addPod('c', { labels, annotations: portsOf(c), namespace: 'turnout' });
  await untilServedBy(a, b, c);
  await cluster.setReady('a', false);
  await untilServedBy(b, c);
  await cluster.setReady('a', true);
  await untilServedBy(a, b, c);

  // Terminating, and still ready: only once it has drained does its engine stop.
  await cluster.kubectl('delete', 'pod', 'b', '--wait=false');
  await untilServedBy(a, c);
  await b.stop();
  await forceDelete('b');
  expect(await discovery.metric('turnout_discovery_registrations_total')).toBe(4);
  expect(await discovery.metric('turnout_discovery_deregistrations_total')).toBe(2);
  expect(await discovery.metric('turnout_discovery_workers_discovered')).toBe(2);
  expect(await discovery.metric('turnout_discovery_sync_duration_seconds_count')).toBeGreaterThan(0);

  // The newest replica leads. A pod that goes while it lies dead is removed by the other.
  const leader = await startService(sandbox, 'discovery', args);
  await eventually(async () => expect((await fetch(`${leader.metricsUrl}/readiness`)).status).toBe(200));
  await leader.program.stop('SIGKILL');
  await forceDelete('a');
  await untilServedBy(c);

  await traffic.stop();
  expect(traffic.failures).toEqual([]);
});

it('keeps its workers through an outage of the API server, catches up after, and leaves others alone', async () => {
  const [configured, kept, evicted, late] = await Promise.all([0, 1, 2, 3].map(() => startScriptedEngine(sandbox)));
  const labels = { app: 'outage' };
  await cluster.addPod('same-as-configured', { labels, annotations: portsOf(configured) });
  await cluster.addPod('kept', { labels, annotations: portsOf(kept) });
  await cluster.addPod('evicted', { labels, annotations: portsOf(evicted) });
  const flags = [...discoveryFlags(), '--selector', 'app=outage', '--worker-urls', configured.url];
  const { ingress, discovery } = await startSplitGateway(sandbox, flags);
  await untilWorkersAre(ingress, [configured, kept, evicted]);

  cluster.stop();
  await eventually(async () => expect((await fetch(`${discovery.metricsUrl}/readiness`)).status).toBe(503));
  await untilWorkersAre(ingress, [configured, kept, evicted]);

  // Frozen, so that these changes happen with no watch open.
  discovery.program.signal('SIGSTOP');
  await cluster.start();
  await forceDelete('same-as-configured');
  await cluster.setStatus('evicted', { phase: 'Failed', reason: 'Evicted', podIP: null, podIPs: null });
  await cluster.addPod('late', { labels, annotations: portsOf(late) });
  discovery.program.signal('SIGCONT');
  await untilWorkersAre(ingress, [configured, kept, late]);

  await cluster.kubectl('label', 'pod', 'late', 'app=retired', '--overwrite');
  await untilWorkersAre(ingress, [configured, kept]);
});

it('pairs prefill and decode pods of one namespace, by their annotations', async () => {
  const [p1, p2, decode, elsewhere] = await Promise.all([0, 1, 2, 3].map(() => startScriptedEngine(sandbox)));
  const as = (role: string) => ({ app: 'pd', role, model: 'qwen' });
  const annotations = { ...portsOf(p1, p2), 'sglang.ai/bootstrap-port': '9001, 9002' };
  await cluster.addPod('prefill', { labels: as('prefill'), annotations });
  await cluster.addPod('decode', { labels: as('decode') });
  await cluster.addPod('wrong', { labels: as('decode'), annotations: { 'smg.ai/worker-ports': 'http' } });
  await cluster.addPod('elsewhere', { labels: as('decode'), annotations: portsOf(elsewhere), namespace: 'turnout' });
  const gateway = await startService(sandbox, 'serve', [
    ...[...discoveryFlags(), '--service-discovery-namespace', 'default', '--service-discovery-port', decode.port],
    ...['--prefill-selector', 'app=pd,role=prefill', '--decode-selector', 'app=pd role=decode'],
    ...['--model-id-from', 'label:model', '--prefill-policy', 'round_robin'],
  ]);
  await untilWorkersAre(gateway, [p1, p2, decode]);

  for (let sent = 0; sent < 2; sent++) await okJson(gateway.chat({ model: 'qwen' }));
  await eventually(() =>
    expect([p1, p2].map(({ requests }) => requests[0]?.body.bootstrap_port)).toEqual([9001, 9002]),
  );
  expect(gateway.program.stderr).toMatch(/"pod":"wrong".*smg.ai\/worker-ports must hold/);
});

it("logs in as a pod does, with its service account's token and no kubeconfig", async () => {
  const [engine, later, secretsDir] = [
    await startScriptedEngine(sandbox),
    await startScriptedEngine(sandbox),
    sandbox.dir(),
  ];
  const { clusters, users } = parse(readFileSync(kubeconfig, 'utf8'));
  writeFileSync(join(secretsDir, 'token'), users[0].user.token);
  copyFileSync(clusters[0].cluster['certificate-authority'], join(secretsDir, 'ca.crt'));
  const env = {
    KUBERNETES_SERVICE_HOST: '127.0.0.1',
    KUBERNETES_SERVICE_PORT: new URL(clusters[0].cluster.server).port,
    KUBECONFIG: '',
    HOME: sandbox.dir(),
    POD_SECRETS_DIR: secretsDir,
    NODE_OPTIONS: `--require ${JSON.stringify(join(__dirname, '../support/pod-mounts.cjs'))}`,
  };
  const labels = { app: 'in-cluster' };
  await cluster.addPod('listed', { labels, annotations: portsOf(engine) });
  const gateway = await startService(sandbox, 'serve', ['--service-discovery', '--selector', 'app=in-cluster'], {
    env,
  });
  await untilWorkersAre(gateway, [engine]);
  await cluster.addPod('watched', { labels, annotations: portsOf(later) });
  await untilWorkersAre(gateway, [engine, later]);
  expect(await gateway.metric('turnout_discovery_errors_total')).toBe(0);
});

it('needs no more than the role, and says what is missing without it', async () => {
  const granted = await cluster.kubectl(
    'auth',
    'can-i',
    '--list',
    '--as',
    'system:serviceaccount:turnout:turnout-discovery',
  );
  const onResources = granted.split('\n').filter((line) => /^[a-z]/.test(line) && !line.startsWith('selfsubject'));
  expect(onResources.map((line) => line.replace(/\s+/g, ' '))).toEqual(['pods [] [] [list watch]']);

  await cluster.kubectl('create', 'serviceaccount', 'nobody', '-n', 'turnout');
  const flags = [...discoveryFlags(await cluster.kubeconfigOf('nobody')), '--selector', 'app=none'];
  const gateway = await startService(sandbox, 'serve', flags);
  await gateway.program.waitForOutput(/403; let this account list and watch pods in all namespaces/);
});
