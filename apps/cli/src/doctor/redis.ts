import type { Examination } from '@turnout/engine-adapter';
import { messageOf } from '@turnout/protocol';
import { Redis } from 'ioredis';

const TIMEOUT_MS = 5_000;

export async function examineRedis(url: string): Promise<Examination> {
  const options = {
    lazyConnect: true,
    retryStrategy: () => null,
    connectTimeout: TIMEOUT_MS,
    commandTimeout: TIMEOUT_MS,
  };
  const redis = new Redis(url, options);
  // `connect` rejects only with "Connection is closed".
  let cause: unknown;
  redis.on('error', (error) => (cause ??= error));
  try {
    await redis.connect();
    // Managed services often forbid CONFIG, but not INFO.
    const info = await redis.info();
    const field = (name: string): string | undefined => new RegExp(`^${name}:(\\S+)`, 'm').exec(info)?.[1];
    const evicts = field('maxmemory') !== '0' && (field('maxmemory_policy') ?? 'noeviction') !== 'noeviction';
    const advice = [
      field('aof_enabled') === '0' && 'set appendonly yes, so that paused workflows outlive its restart',
      evicts && 'set maxmemory-policy noeviction, so that it drops no paused workflow',
    ];
    return { summary: `version ${field('redis_version')}`, advice: advice.filter((line) => typeof line === 'string') };
  } catch (error) {
    return { failure: messageOf(cause ?? error), advice: [] };
  } finally {
    redis.disconnect();
  }
}
