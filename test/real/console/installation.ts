import { startSimEngine } from '@turnout/sim-engine';
import {
  answerAsAgent,
  configFile,
  REVIEW,
  type Sandbox,
  type Service,
  sleep,
  startLlama,
  startNats,
  startRedis,
  startScriptedEngine,
  startService,
} from '@turnout/test-support';

export const ADMIN_KEY = 'admin-secret';
export const HOSTILE = `<img src=x onerror="document.title='broken'">`;
export const keyOf = (tenant: string) => ({ headers: { authorization: `Bearer ${tenant}-key` } });

const TURNS_PER_CONVERSATION = 12;
const MAX_TURNS_PER_AGENT = 2_000;

/** Every service on NATS and Redis, a second ingress, and simulated, real and scripted engines. */
export async function startInstallation(sandbox: Sandbox) {
  const withAdapter = (dir: string) => ['--lora-scaled', `${dir}/lora-a.gguf:0`];
  const [nats, redis, llama, scripted, ...simulated] = await Promise.all([
    startNats(sandbox),
    startRedis(sandbox),
    startLlama(sandbox, { args: withAdapter }),
    startScriptedEngine(sandbox, { models: ['caller', 'writer', HOSTILE] }),
    ...[1, 2, 3].map(async () => {
      const engine = await startSimEngine({ port: 0, model: 'sim-32b', speedup: 2, blocks: 8192 });
      sandbox.defer(() => engine.close());
      return engine;
    }),
  ]);
  scripted.onPost = (request) => answerAsAgent(request, HOSTILE);
  const config = configFile(sandbox, {
    admin_key: ADMIN_KEY,
    health_check_interval_secs: 1,
    workers: [llama, scripted, ...simulated].map(({ url }) => ({ url })),
    tenants: [
      { id: 'acme', api_key: 'acme-key' },
      { id: 'globex', api_key: 'globex-key' },
      { id: HOSTILE, api_key: 'hostile-key' },
    ],
    limits: [
      { per: 'tenant', tokens_per_minute: 5_000_000, requests_per_minute: 6_000, max_concurrent: 8 },
      { per: 'tenant', match: 'globex', max_concurrent: 1, queue_size: 10 },
    ],
    workflows: { review: REVIEW },
  });
  const flags = ['--config', config, '--nats', nats.url, '--redis', redis.url];
  const ingresses = await Promise.all(['serve', 'ingress'].map((command) => startService(sandbox, command, flags)));
  await Promise.all(ingresses.map((ingress) => ingress.ready(5)));
  return { nats, ingresses, llama, simulated };
}

/** Agents whose conversations grow turn by turn, through all ingresses, until the sandbox closes. */
export function runAgents(sandbox: Sandbox, ingresses: Service[]): void {
  let running = true;
  const agents = ['acme', 'acme', 'acme', 'globex', 'globex', 'globex'].map(async (tenant, agent) => {
    let messages = [];
    for (let turn = 0; running && turn < MAX_TURNS_PER_AGENT; turn++) {
      if ((turn + agent) % TURNS_PER_CONVERSATION === 0) messages = [];
      const content = `Agent ${agent} read a file in turn ${turn}. `.repeat(messages.length === 0 ? 400 : 30);
      messages.push({ role: 'user', content });
      const ingress = ingresses[turn % ingresses.length];
      await (await ingress.chat({ model: 'sim-32b', messages, stream: true }, keyOf(tenant))).text();
      messages.push({ role: 'assistant', content: 'Done.' });
      await sleep(100);
    }
  });
  sandbox.defer(() => {
    running = false;
    return Promise.all(agents);
  });
}
