import { eventually } from '@turnout/test-support';
import { once } from 'node:events';
import { PodWatch } from './pod-watch';

const pod = (uid: string) => ({ metadata: { uid } });

/** An API server that lists one pod a page, and whose watches tell nothing unless a test makes them. */
function startWatch(uids: string[], resyncMs: number) {
  const server = { uids, hangs: false, failures: [], tell: undefined, endWatch: undefined };
  const api = {
    async list(_query, next = '0', signal) {
      if (server.hangs) await once(signal, 'abort').then(() => signal.throwIfAborted());
      const after = Number(next) + 1;
      const pods = server.uids.slice(after - 1, after).map(pod);
      return { pods, resourceVersion: '1', next: after < server.uids.length ? String(after) : undefined };
    },
    watch: (_query, _version, onChange, signal) =>
      new Promise((resolve, reject) => {
        Object.assign(server, { tell: onChange, endWatch: reject });
        signal.addEventListener('abort', resolve);
      }),
  };
  const timing = { resyncMs, listTimeoutMs: 20, leastPauseMs: 1, longestPauseMs: 5 };
  const listener = { read: () => true, changed: () => undefined, failed: (error) => server.failures.push(error) };
  watch = new PodWatch(api as never, { namespace: undefined, labelSelector: 'a=b' }, timing, listener);
  return server;
}

let watch: PodWatch<boolean>;
const untilHolding = (uids?: string[]) =>
  eventually(() => expect(watch.items && [...watch.items.keys()]).toEqual(uids));
afterEach(() => watch.stop());

it('reads every page, follows the watch, and lists again when it breaks', async () => {
  const server = startWatch(['a', 'b', 'c'], 600_000);
  await untilHolding(['a', 'b', 'c']);
  server.tell(pod('d'), false);
  server.tell(pod('a'), true);
  await untilHolding(['b', 'c', 'd']);
  server.uids = ['e'];
  server.endWatch(new Error('reset'));
  await untilHolding(['e']);
  expect(server.failures).toHaveLength(1);
});

it('converges behind a watch that has gone silent', async () => {
  const server = startWatch(['a'], 20);
  await untilHolding(['a']);
  server.uids = [];
  await untilHolding([]);
});

it('takes a list that never answers for unknown, not for empty, and recovers', async () => {
  const server = startWatch(['a'], 20);
  await untilHolding(['a']);
  server.hangs = true;
  await untilHolding(undefined);
  server.hangs = false;
  await untilHolding(['a']);
});
