import {
  eventually,
  okJson,
  pauseOn,
  resumeOf,
  REVIEW,
  startRedis,
  startWorkflowGateway,
  useSandbox,
} from '@turnout/test-support';
import { Redis } from 'ioredis';
import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';

const sandbox = useSandbox();
const portOf = ({ url }: { url: string }) => Number(new URL(url).port);

function clientOf({ url }: { url: string }): Redis {
  const client = new Redis(url);
  sandbox.defer(() => client.disconnect());
  return client;
}

it('follows an address to a new primary when the old one turns read-only and keeps its connections', async () => {
  const [former, promoted] = [await startRedis(sandbox), await startRedis(sandbox)];
  let primary = former;
  const address = createServer((socket) => {
    const upstream = connect(portOf(primary), '127.0.0.1').on('error', () => socket.destroy());
    socket
      .on('error', () => upstream.destroy())
      .pipe(upstream)
      .pipe(socket);
  });
  await once(address.listen(0, '127.0.0.1'), 'listening');
  sandbox.defer(() => address.close());
  const gateway = await startWorkflowGateway(sandbox, {
    redis: `redis://127.0.0.1:${(address.address() as AddressInfo).port}`,
    workflows: { review: REVIEW },
    limits: [{ per: 'model', requests_per_minute: 10_000 }],
  });
  await gateway.startState();
  gateway.resetEngine();
  await eventually(() => pauseOn(gateway.ingress));

  primary = promoted;
  await clientOf(former).replicaof('127.0.0.1', portOf(promoted));
  const atPromoted = clientOf(promoted);
  await eventually(async () => {
    await okJson(gateway.ingress.chat(resumeOf(await pauseOn(gateway.ingress))));
    expect((await atPromoted.keys('*')).sort().join()).toMatch(/:admission\}.*:workflows:/);
  });
});
