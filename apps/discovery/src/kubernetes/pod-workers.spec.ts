import { workersOfPod } from './pod-workers';

const READY = { phase: 'Running', podIP: '10.1.2.3', conditions: [{ type: 'Ready', status: 'True' }] };

function workers({ metadata = {}, status = {} }, settings = {}, type = 'regular') {
  const pod = { metadata: { name: 'p', namespace: 'team', uid: 'u', ...metadata }, status: { ...READY, ...status } };
  return workersOfPod(pod, type as never, { service_discovery_port: 80, ...settings });
}

it('makes a ready pod a worker at the default port, under the URL that a user would give it', () => {
  expect(workers({})).toMatchObject([
    { url: 'http://10.1.2.3', labels: { 'smg.ai/pod-name': 'p', 'smg.ai/pod-uid': 'u' } },
  ]);
  expect(workers({ status: { podIP: 'fd00::1' } }, { service_discovery_port: 8000 })[0].url).toBe(
    'http://[fd00::1]:8000',
  );
});

it.each([
  { status: { podIP: undefined } },
  { status: { phase: 'Failed' } },
  { status: { conditions: [{ type: 'Ready', status: 'Unknown' }] } },
  { status: { conditions: [{ type: 'PodScheduled', status: 'True' }] } },
  { metadata: { deletionTimestamp: '2026-01-01T00:00:00Z' } },
])('takes no worker from %j', (pod) => expect(workers(pod)).toEqual([]));

it('spreads one value over all ports, and a list over one port each', () => {
  const annotations = {
    'smg.ai/worker-ports': '8000, 8001',
    'sglang.ai/bootstrap-port': '9000',
    'smg.ai/kv-connector': 'MooncakeConnector',
    'smg.ai/kv-engine-id': 'p0,p1',
  };
  expect(workers({ metadata: { annotations } }, {}, 'prefill')).toMatchObject([
    {
      url: 'http://10.1.2.3:8000',
      bootstrap_port: 9000,
      labels: { kv_connector: 'MooncakeConnector', kv_engine_id: 'p0' },
    },
    {
      url: 'http://10.1.2.3:8001',
      bootstrap_port: 9000,
      labels: { kv_connector: 'MooncakeConnector', kv_engine_id: 'p1' },
    },
  ]);
});

it.each([
  [{ 'smg.ai/worker-ports': '80,x' }, 'smg.ai/worker-ports must hold'],
  [{ 'smg.ai/worker-ports': '65536' }, 'smg.ai/worker-ports must hold'],
  [{ 'sglang.ai/bootstrap-port': '1,2' }, 'one for each port'],
])('refuses %j', (annotations, cause) => {
  expect(() => workers({ metadata: { annotations } }, {}, 'prefill')).toThrow(cause);
});

it.each([
  ['namespace', ['team']],
  ['label:model', ['qwen']],
  ['annotation:example.com/model', ['Qwen/Qwen3-32B']],
  ['label:constructor', undefined],
])('names the model by %s', (model_id_from, models) => {
  const metadata = { labels: { model: 'qwen' }, annotations: { 'example.com/model': 'Qwen/Qwen3-32B' } };
  expect(workers({ metadata }, { model_id_from })[0].models).toEqual(models);
});
