import { encodeMessage, InProcessBus } from '@turnout/bus';
import { SUBJECTS } from '@turnout/protocol';
import { useSandbox } from '@turnout/test-support';
import { Cluster } from './cluster';

const sandbox = useSandbox();

async function clusterThatHeard(heartbeats) {
  const bus = new InProcessBus('turnout', sandbox.dir(), { info() {}, warn() {}, error() {} });
  const cluster = new Cluster(bus, 'ingress');
  sandbox.defer(() => cluster.close());
  for (const heartbeat of heartbeats)
    bus.publish(
      SUBJECTS.heartbeat,
      encodeMessage({ service: 'accounts', status: 'ALIVE', version: '1', ...heartbeat }),
    );
  await bus.flush();
  return cluster;
}

it('names the same oldest live replica, in whatever order it heard them', async () => {
  const heartbeats = [
    { name: 'stopped', started_at_ms: 1, status: 'DOWN' },
    { name: 'twin-a', started_at_ms: 2 },
    { name: 'twin-b', started_at_ms: 2 },
    { name: 'late', started_at_ms: 3 },
  ];
  for (const order of [heartbeats, heartbeats.toReversed()]) {
    const cluster = await clusterThatHeard(order);
    expect(cluster.oldest('accounts')).toBe('twin-a');
    expect(cluster.oldest('accounts', ({ name }) => name === 'late')).toBe('late');
    expect(cluster.oldest('discovery')).toBeUndefined();
  }
});
