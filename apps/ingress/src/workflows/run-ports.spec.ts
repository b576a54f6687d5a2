import { setImmediate as nextTurn } from 'node:timers/promises';
import { HeavyTurns } from '../upstream/heavy-turns';
import { GatewayPorts } from './run-ports';

/** Begins eight calls at once. `started` gains each one that reaches the gateway, which never answers. */
function fanOut(bodyBytes) {
  const [started, leaving] = [[], new AbortController()];
  const ports = new GatewayPorts(
    async (request) => void started.push(request),
    { headers: {} },
    { encode: () => [Buffer.alloc(bodyBytes)] },
    {},
    new HeavyTurns(),
    { startSpan: () => ({ end() {}, setAttribute() {}, setStatus() {} }) },
  );
  const calls = Promise.allSettled(Array.from({ length: 8 }, () => ports.callModel({ signal: leaving.signal })));
  return { started, leave: () => (leaving.abort(), calls) };
}

it('starts small calls at once', async () => {
  const { started, leave } = fanOut(1000);
  expect(started).toHaveLength(8);
  await leave();
});

it('copies one large body in each turn of the event loop, and none for a run that has ended', async () => {
  const { started, leave } = fanOut(2 ** 20);
  for (let before = 0; before < 3; before = started.length) {
    await nextTurn();
    expect(started.length).toBeLessThanOrEqual(before + 1);
  }
  expect((await leave()).map(({ status }) => status)).toEqual(Array(8).fill('rejected'));
  expect(started).toHaveLength(3);
});
