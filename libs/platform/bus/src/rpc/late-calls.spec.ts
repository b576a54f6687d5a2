import { defineRpc } from '@turnout/protocol';
import { useSandbox } from '@turnout/test-support';
import { z } from 'zod';
import { callRpcOverStream, InProcessBus, RpcStreamServer, StreamEndpoint } from '..';

const WORK = defineRpc({ subject: 'work', request: z.object({}), reply: z.object({}) });
const log = { info() {}, warn() {}, error() {} };
const sandbox = useSandbox();

afterEach(() => jest.restoreAllMocks());

/** Whether a call with a minute to run is started, if the server's clocks jump while it is on its way. */
async function isStarted({ stalledMs, clockAheadMs }) {
  const bus = new InProcessBus('turnout', sandbox.dir(), log);
  const handle = jest.fn(async () => ({}));
  const [server, caller] = [new RpcStreamServer(bus, 'server', log, handle), new StreamEndpoint(bus, 'caller', log)];
  sandbox.defer(() => Promise.all([server.close(), caller.close()]));
  const reply = callRpcOverStream(caller, 'server', WORK, {}, { timeoutMs: 60_000 });
  jest.spyOn(performance, 'now').mockReturnValue(performance.now() + stalledMs);
  jest.spyOn(Date, 'now').mockReturnValue(Date.now() + stalledMs + clockAheadMs);
  await Promise.allSettled([reply]);
  return handle.mock.calls.length > 0;
}

it.each([
  ['drops a call that was given up while it stood still', { stalledMs: 61_000, clockAheadMs: 0 }, false],
  ['answers a call that outlasted its stall', { stalledMs: 10_000, clockAheadMs: 0 }, true],
  ['answers although its clock is ahead', { stalledMs: 0, clockAheadMs: 61_000 }, true],
])('a server of streamed calls %s', async (_name, jump, expected) => {
  expect(await isStarted(jump)).toBe(expected);
});
