import { InProcessBus } from '@turnout/bus';
import { sleep, useSandbox } from '@turnout/test-support';
import { joinReplicas } from './replica-check';

const sandbox = useSandbox();
const log = { info() {}, warn() {}, error() {} };

/** Starts replicas with memory stores on one bus. None hears another's heartbeat. */
function replicas() {
  const bus = new InProcessBus('turnout', sandbox.dir(), log);
  const config = { current: { nats: ['nats://127.0.0.1:1'] } };
  return (name: string, identity = async () => name) =>
    joinReplicas({ bus, log, config, cluster: { name, alive: () => [] } }, 'memory', { identity });
}

it('gives way to a running replica that is slow to answer', async () => {
  const join = replicas();
  let delayMs = 0;
  await join('running', () => sleep(delayMs, 'running'));
  delayMs = 500;
  await expect(join('newcomer')).rejects.toThrow('another workflow-state replica (running)');
});

it.each([0, 50])('lets in one of two that start %d ms apart', async (gapMs) => {
  const join = replicas();
  const results = await Promise.allSettled([join('b'), gapMs ? sleep(gapMs).then(() => join('a')) : join('a')]);
  expect(results.map(({ status }) => status).sort()).toEqual(['fulfilled', 'rejected']);
});
