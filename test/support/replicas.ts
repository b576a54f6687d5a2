// Traffic for several ingress replicas, shared by the tests and the benchmark.
import { configFile, type Service, startService } from './gateway';
import type { Sandbox } from './sandbox';
import { startScriptedEngine } from './scripted-engine';
import { startNats, startRedis } from './servers';
import { eventually, sleep } from './wait';
import { answerAsAgent, okJson, pauseOn, resumeOf, REVIEW } from './workflows';

/** Waits until each ingress has heard that all the others are up. */
export async function untilAcquainted(ingresses: Service[]): Promise<void> {
  await eventually(async () => {
    const states = await Promise.all(ingresses.map((ingress) => okJson(ingress.get('/ha/status'))));
    for (const { nodes } of states) {
      const alive = nodes.filter(({ status }) => status === 'ALIVE').map(({ name }) => name);
      if (!states.every(({ node_name }) => alive.includes(node_name))) throw new Error('not all are alive yet');
    }
  });
}

/** Runs conversations side by side, each turn on the next ingress, and returns the share of prompt tokens reused. */
export async function reusedShare(ingresses: Service[], tag: string, { conversations = 8, turns = 6 } = {}) {
  const tokens = { cached: 0, prompt: 0 };
  const converse = async (index: number) => {
    const messages = [{ role: 'system', content: `${tag} ${index} knows a great deal. `.repeat(150) }];
    for (let turn = 0; turn < turns; turn++) {
      messages.push({ role: 'user', content: `Question ${turn} of ${index}. `.repeat(60) });
      const ingress = ingresses[(index + turn) % ingresses.length];
      const { choices, usage } = await okJson(ingress.chat({ messages, max_tokens: 16 }));
      messages.push({ role: 'assistant', content: choices[0].message.content });
      tokens.cached += usage.prompt_tokens_details.cached_tokens;
      tokens.prompt += usage.prompt_tokens;
    }
  };
  await Promise.all(Array.from({ length: conversations }, (_, index) => converse(index)));
  return tokens.cached / tokens.prompt;
}

export const SERVICES = ['discovery', 'replay-worker', 'workflow-state', 'engine-adapter', 'ingress'];
const ENGINES = 6;
const ANSWER_MS = 100;

/** Two of every service, over engines that take a moment to answer and start their streams before that. */
export async function startPairs(sandbox: Sandbox, extraFlags: string[] = []) {
  const [nats, redis] = await Promise.all([startNats(sandbox), startRedis(sandbox)]);
  const options = { models: ['caller', 'writer'] };
  const engines = await Promise.all(Array.from({ length: ENGINES }, () => startScriptedEngine(sandbox, options)));
  for (const engine of engines) {
    engine.onPost = async (request) => {
      engine.requests.length = 0;
      if (request.body.user === 'streamer') {
        request.response.writeHead(200, { 'content-type': 'text/event-stream' });
        request.response.write('data: {"choices":[{"index":0,"delta":{"content":"First, "}}]}\n\n');
      }
      await sleep(ANSWER_MS);
      answerAsAgent(request);
    };
  }
  const config = configFile(sandbox, { workflows: { review: REVIEW } });
  const flags = ['--nats', nats.url, '--redis', redis.url, '--config', config, ...extraFlags];
  flags.push('--worker-urls', ...engines.map(({ url }) => url));
  const startTwo = (name: string) => Promise.all([0, 1].map(() => startService(sandbox, name, flags)));
  const pairs = Object.fromEntries(
    await Promise.all(SERVICES.map(async (name) => [name, await startTwo(name)] as const)),
  );
  for (const ingress of pairs.ingress) await ingress.ready(ENGINES);
  await untilAcquainted(pairs.ingress);
  return { nats, engines, pairs };
}

const CLIENTS = {
  plain: async (ingress: Service) => void (await okJson(ingress.chat({ model: 'writer' }))),
  async stream(ingress: Service) {
    const response = await ingress.chat({ model: 'writer', stream: true, user: 'streamer' });
    const text = await response.text();
    if (!text.includes('has spoken') || text.includes('"error"')) throw new Error(`${response.status} ${text}`);
  },
  workflow: async (ingress: Service) => void (await okJson(ingress.chat(resumeOf(await pauseOn(ingress))))),
};

export interface Sent {
  kind: string;
  ingress: Service;
  startedAtMs: number;
  endedAtMs: number;
  error?: string;
}

/** Clients of each kind that never retry. As behind a load balancer, they go only to an ingress that is in service. */
export class Traffic {
  readonly sent: Sent[] = [];
  private readonly underWay = new Set<Sent>();
  private stopped = false;
  private readonly clients: Promise<void>[];

  constructor(
    public inService: Service[],
    clientsPerKind = 4,
  ) {
    this.clients = Object.keys(CLIENTS).flatMap((kind) =>
      Array.from({ length: clientsPerKind }, (_, index) => this.run(kind, index)),
    );
  }

  /** Waits until all that was under way at that moment has ended, and each kind has succeeded since. */
  async untilWholeAfter(atMs: number): Promise<void> {
    await eventually(() => {
      const waiting = Object.keys(CLIENTS).filter((kind) => !this.succeededSince(kind, atMs));
      if (waiting.length > 0 || [...this.underWay].some((sent) => sent.startedAtMs <= atMs)) {
        throw new Error(`still waiting for ${waiting}: ${JSON.stringify(this.sent.at(-1)?.error)}`);
      }
    });
  }

  async stop(): Promise<void> {
    this.stopped = true;
    await Promise.all(this.clients);
  }

  private succeededSince(wanted: string, atMs: number): boolean {
    return this.sent.some(({ kind, startedAtMs, error }) => kind === wanted && startedAtMs > atMs && !error);
  }

  private async run(kind: string, turn: number): Promise<void> {
    await sleep(turn * 23);
    while (!this.stopped) {
      const ingress = this.inService[turn++ % this.inService.length];
      const sent: Sent = { kind, ingress, startedAtMs: performance.now(), endedAtMs: Infinity };
      this.underWay.add(sent);
      await CLIENTS[kind](ingress).catch((error) => (sent.error = error.message));
      sent.endedAtMs = performance.now();
      this.underWay.delete(sent);
      this.sent.push(sent);
      if (sent.error) await sleep(20);
    }
  }
}

/** Kills one replica of each service in turn under traffic, and reports what each death cost. */
export async function killEachInTurn(pairs: Record<string, Service[]>, { watchMs = 0 } = {}) {
  const traffic = new Traffic(pairs.ingress);
  const results = [];
  try {
    await traffic.untilWholeAfter(performance.now());
    for (const service of SERVICES) {
      const victim = await busier(service, pairs[service]);
      const seenCount = traffic.sent.length;
      const killedAtMs = performance.now();
      traffic.inService = traffic.inService.filter((ingress) => ingress !== victim);
      await victim.program.stop('SIGKILL');
      const deadAtMs = performance.now();
      await traffic.untilWholeAfter(deadAtMs);
      await sleep(watchMs);
      results.push({ service, victim, killedAtMs, deadAtMs, sent: traffic.sent.slice(seenCount) });
    }
  } finally {
    await traffic.stop();
  }
  return results;
}

async function busier(service: string, pair: Service[]): Promise<Service> {
  if (service !== 'engine-adapter') return pair[1];
  const [first, second] = await Promise.all(pair.map((adapter) => adapter.metric('turnout_engine_calls_total')));
  return pair[first > second ? 0 : 1];
}
