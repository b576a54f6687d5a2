import { encodeMessage, InProcessBus, RpcStreamServer } from '@turnout/bus';
import { PAUSE_RPCS } from '@turnout/protocol';
import { useSandbox } from '@turnout/test-support';
import { PauseClient } from './pause-client';

const sandbox = useSandbox();
const log = { info() {}, warn() {}, error() {} };
const CLAIMED = { outcome: 'claimed', state: 'large', lease_ms: 1000 };

/** Claims a pause that needs a stream. Of the replicas that offer one in turn, only `alive` is still there. */
function claimFrom(...offers) {
  const bus = new InProcessBus('turnout', sandbox.dir(), log);
  bus.subscribe(PAUSE_RPCS.claim.subject, (message) => message.respond(encodeMessage({ outcome: 'oversized' })));
  bus.subscribe(PAUSE_RPCS.locate.subject, (message) => message.respond(encodeMessage({ node: offers.shift() })));
  const alive = new RpcStreamServer(bus, 'alive', log, async () => CLAIMED);
  const client = new PauseClient({ bus, log, cluster: { name: 'ingress' }, tracing: {} });
  sandbox.defer(() => Promise.all([alive.close(), client.onApplicationShutdown()]));
  return client.claim({ id: 'pause', token: 'token', tenant: null, digest: 'digest' }, undefined);
}

it('takes a large call to another replica when the first has stopped', async () => {
  expect(await claimFrom('stopped', 'alive')).toEqual(CLAIMED);
});

it('gives up after three replicas', async () => {
  await expect(claimFrom('a', 'b', 'c', 'alive')).rejects.toMatchObject({ code: 'workflow_store_unavailable' });
});
