import { eventually, Link, startRedis, useSandbox } from '@turnout/test-support';
import { Redis } from 'ioredis';
import { RedisStore } from './redis-store';

const sandbox = useSandbox();

it('replaces a connection that has fallen silent', async () => {
  const [{ url }, link] = [await startRedis(sandbox), new Link(sandbox)];
  const options = { commandTimeout: 300, enableOfflineQueue: false, enableAutoPipelining: true };
  const redis = new Redis(await link.to(Number(new URL(url).port)), '127.0.0.1', options).on('error', () => undefined);
  sandbox.defer(() => redis.disconnect());
  const store = new RedisStore(redis, 'p', () => undefined);
  const identity = await eventually(() => store.identity());
  link.strand();
  await expect(store.identity()).rejects.toThrow();
  expect(await eventually(() => store.identity())).toBe(identity);
});
