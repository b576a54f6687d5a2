import { NatsBus } from '@turnout/bus';
import { startNats, useSandbox } from '@turnout/test-support';
import { live } from './live';

const sandbox = useSandbox();

it('gives a reader that has fallen too far behind what it holds, and then says so', async () => {
  const log = { info() {}, warn() {}, error() {} };
  const bus = await NatsBus.connect(
    { nats: [(await startNats(sandbox)).url], bus_prefix: 'turnout', nats_startup_timeout_secs: 60 },
    log,
  );
  sandbox.defer(() => bus.close());
  const listening = new Promise((resolve) => jest.spyOn(console, 'error').mockImplementationOnce(resolve));
  const messages = live(bus, 'numbers', 2)[Symbol.asyncIterator]();
  const next = async () => (await messages.next()).value.string();
  const first = next();
  await listening;
  bus.connection.publish('numbers', '1');
  expect(await first).toBe('1');

  for (const number of '2345') bus.connection.publish('numbers', number);
  await bus.flush();
  expect([await next(), await next()]).toEqual(['2', '3']);
  await expect(next()).rejects.toThrow('2 events behind');
});
