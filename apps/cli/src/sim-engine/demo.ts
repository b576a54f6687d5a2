import type { Config } from '@turnout/config';
import type { SimEngine } from '@turnout/sim-engine';

const DEMO_ENGINES = 2;
/** Settings that bring workers, or join a cluster that may have them. */
const WORKER_SOURCES = ['workers', 'worker_urls', 'nats', 'prefill', 'decode', 'service_discovery'];

/** Starts simulated engines, unless the settings name a source of real ones. */
export async function startDemoEngines(config: Config): Promise<SimEngine[]> {
  const isSet = (value: unknown): boolean => (Array.isArray(value) ? value.length > 0 : value === true);
  if (Object.entries(config).some(([key, value]) => WORKER_SOURCES.includes(key) && isSet(value))) return [];
  const { startSimEngine } = await import('@turnout/sim-engine');
  return Promise.all(Array.from({ length: DEMO_ENGINES }, () => startSimEngine({ port: 0 })));
}

export function demoNotice(engines: readonly SimEngine[], { host, port }: Config): string {
  const content = 'Hello! Send me twice: the second reply comes from the same worker and shows cached_tokens.';
  const body = JSON.stringify({ model: engines[0].model, messages: [{ role: 'user', content }] });
  return `
No workers were given, so ${engines.length} simulated engines were started. They run no model and answer with fixed text.
For real engines: npm start -- --worker-urls http://HOST:PORT ...

Try:
  curl -i http://${host.includes(':') ? `[${host}]` : host}:${port}/v1/chat/completions -H 'content-type: application/json' \\
    -d '${body}'
`;
}
