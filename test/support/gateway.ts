import { connect, type Msg } from 'nats';
import { stringify } from 'yaml';
import { TURNOUT_BIN } from './command';
import { withOwnNatsUser } from './nats-accounts';
import type { Program, ProgramOptions } from './program';
import type { Sandbox } from './sandbox';
import { type Server, startNats } from './servers';
import { eventually } from './wait';

/** A running `turnout` service command. `url` is set for those that include ingress. */
export class Service {
  constructor(
    readonly program: Program,
    readonly url: string | undefined,
    readonly metricsUrl: string,
  ) {}

  get(path: string, headers = {}): Promise<Response> {
    return fetch(this.url + path, { headers });
  }

  post(path: string, body: unknown, { headers = {}, signal = undefined as AbortSignal | undefined } = {}) {
    const text = typeof body === 'string' ? body : JSON.stringify(body);
    const init = { method: 'POST', body: text, headers: { 'content-type': 'application/json', ...headers }, signal };
    return fetch(this.url + path, init);
  }

  chat(fields = {}, options?: Parameters<Service['post']>[2]): Promise<Response> {
    const body = { model: 'm', messages: [{ role: 'user', content: 'Hi' }], ...fields };
    return this.post('/v1/chat/completions', body, options);
  }

  async workers(headers = {}) {
    return (await (await this.get('/workers', headers)).json()).workers;
  }

  /** Waits until exactly this many workers can be routed to. */
  async ready(workerCount = 1): Promise<this> {
    await eventually(async () => {
      const state = await (await this.get('/readiness')).json();
      if (state.healthy_workers !== workerCount) throw new Error(`${JSON.stringify(state)}\n${this.program.output}`);
    });
    return this;
  }

  /** The sum of a metric's samples whose labels contain `labels`. */
  async metric(name: string, labels = ''): Promise<number> {
    const lines = (await (await fetch(`${this.metricsUrl}/metrics`)).text()).split('\n');
    if (!lines.some((line) => line.startsWith(`# TYPE ${name.replace(/_(count|sum)$/, '')}`))) {
      throw new Error(`no metric ${name}`);
    }
    return lines
      .filter((line) => line.split(/[{ ]/)[0] === name && line.includes(labels))
      .reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
  }
}

export interface ServiceOptions extends ProgramOptions {
  /** Flags for Node itself. */
  nodeArgs?: string[];
  bin?: string;
}

/** Starts a service command on free ports, with a data folder and a NATS user of its own. Later flags beat earlier ones. */
export async function startService(
  sandbox: Sandbox,
  command: string,
  args: (string | number)[] = [],
  { nodeArgs = [], bin = TURNOUT_BIN, ...options }: ServiceOptions = {},
): Promise<Service> {
  const flags = ['--port', 0, '--prometheus-port', 0, '--data-dir', sandbox.dir(), ...withOwnNatsUser(command, args)];
  const program = sandbox.spawn(process.execPath, [...nodeArgs, bin, command, ...flags], options);
  await program.waitForOutput(/"msg":"started"/);
  const urlOf = (message: string) => new RegExp(`"url":"([^"]+)","msg":"${message}"`).exec(program.stderr)?.[1];
  return new Service(program, urlOf('listening'), urlOf('serving metrics'));
}

export const configFile = (sandbox: Sandbox, settings: object) => sandbox.file('turnout.yaml', stringify(settings));

export interface SplitGateway {
  nats: Server;
  ingress: Service;
  discovery: Service;
  adapter: Service;
  /** The flags that all were given, for starting more. */
  args: (string | number)[];
}

/** Ingress, discovery and an adapter as separate processes on a real nats-server. */
export async function startSplitGateway(
  sandbox: Sandbox,
  flags: (string | number)[],
  options?: ServiceOptions,
): Promise<SplitGateway> {
  const nats = await startNats(sandbox);
  const args = ['--nats', nats.url, ...flags];
  const [ingress, discovery, adapter] = await Promise.all(
    ['ingress', 'discovery', 'engine-adapter'].map((command) => startService(sandbox, command, args, options)),
  );
  return { nats, ingress, discovery, adapter, args };
}

/** A list that fills with the gateway's events, as a live subscriber gets them, less the repeats of a resend. */
export async function collectEvents(sandbox: Sandbox, nats: Server, subject = 'turnout.events.>') {
  const connection = await connect({ servers: nats.url, maxReconnectAttempts: -1, reconnectTimeWait: 50 });
  sandbox.defer(() => connection.close());
  const events = [];
  const seen = new Set<string>();
  const keep = (message: Msg) => {
    if (message.headers?.has('Nats-Msg-Id') && seen.has(message.string())) return;
    seen.add(message.string());
    events.push(message.json());
  };
  connection.subscribe(subject, { callback: (_error, message) => keep(message) });
  await connection.flush();
  return events;
}
