import { cpSync, existsSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { startSimEngine } from '@turnout/sim-engine';
import { eventually, freePort, type Program, REPOSITORY_ROOT, type Sandbox } from '@turnout/test-support';
import { startNats, startRedis } from '@turnout/test-support';
import { programPath } from '../../../scripts/search-path.cjs';
import type { Block, Page } from './pages';
import { type Server, stepsOf } from './steps';

/** With ./bin, all that a page can run. None of these reaches the network by itself. */
const PROGRAMS = ['bash', 'cat', 'cp', 'env', 'grep', 'head', 'jq', 'ls', 'mkdir', 'mv', 'node', 'tail'];
const WRAPPED_PROGRAMS = ['curl', 'llama-server', 'nats-server'];
const GATEWAY_PORT = '30000';

/** A reader's terminal in a scratch folder. Variables, files and servers last from block to block. */
class Terminal {
  private readonly portsDir: string;
  private env: Record<string, string | undefined>;
  private running: (Server & { program: Program; ports: string[] })[] = [];

  constructor(private readonly sandbox: Sandbox) {
    const [dir, binDir] = [sandbox.dir(), sandbox.dir()];
    this.portsDir = sandbox.dir();
    for (const name of ['dist', 'node_modules']) symlinkSync(join(REPOSITORY_ROOT, name), join(dir, name));
    for (const name of ['deploy', 'examples']) {
      cpSync(join(REPOSITORY_ROOT, name), join(dir, name), { recursive: true });
    }
    for (const name of [...PROGRAMS, ...WRAPPED_PROGRAMS]) {
      const candidates = programPath().split(delimiter);
      const path = candidates.map((folder) => join(folder, name)).find((path) => existsSync(path));
      if (path) symlinkSync(path, join(binDir, WRAPPED_PROGRAMS.includes(name) ? `real-${name}` : name));
    }
    this.env = {
      // Keys and proxies of whoever runs the tests stay out.
      ...Object.fromEntries(Object.keys(process.env).map((name) => [name, undefined])),
      PATH: [join(__dirname, 'bin'), binDir].join(delimiter),
      HOME: dir,
      PWD: dir,
      CHECKOUT: REPOSITORY_ROOT,
      MANUAL_PORTS: this.portsDir,
      NODE_OPTIONS: `--require "${join(__dirname, 'private-ports.cjs')}"`,
    };
  }

  /** What a page may take for granted, started only if its text has the port. The page's own server replaces it. */
  async provideFor(text: string): Promise<void> {
    const engine = async () => {
      const started = await startSimEngine({ port: 0, model: 'qwen3-32b', speedup: 100 });
      this.sandbox.defer(() => started.close());
      return started;
    };
    const standIns = { 8000: engine, 8001: engine, 4222: startNats, 6379: startRedis };
    for (const [port, start] of Object.entries(standIns).filter(([port]) => text.includes(`:${port}`))) {
      writeFileSync(join(this.portsDir, `${port}.stand-in`), new URL((await start(this.sandbox)).url).port);
    }
  }

  async follow({ language, text, file }: Block): Promise<void> {
    if (file) return writeFileSync(join(this.env.PWD, file), `${text}\n`);
    if (language === 'Ctrl-C') return this.interrupt(this.running.filter(({ inBackground }) => !inBackground));
    for (const step of stepsOf(text)) await (typeof step === 'string' ? this.run(step) : this.start(step));
  }

  /** Sends Ctrl-C, to the newest first. Each must have lived until now, and end well. */
  async interrupt(servers = this.running): Promise<void> {
    this.running = this.running.filter((server) => !servers.includes(server));
    for (const { command, program, ports } of servers.toReversed()) {
      const lived = program.running;
      const status = await program.stop('SIGINT');
      if (!lived || status !== 0) throw new Error(`"${command}" ended with ${status}:\n${program.output.slice(-3000)}`);
      for (const port of ports) rmSync(join(this.portsDir, port));
    }
  }

  private async run(lines: string): Promise<void> {
    const envFile = this.sandbox.file('env', '');
    const script = `set -aeuo pipefail\ntrap 'echo "failed: $BASH_COMMAND" >&2' ERR\n${lines}\nenv -0 >"${envFile}"`;
    const shell = this.sandbox.spawn('bash', ['--norc', '-c', script], { cwd: this.env.PWD, env: this.env });
    if ((await shell.exited) !== 0) throw new Error(`${shell.stdout.slice(-1500)}\n${shell.stderr.slice(-3000)}`);
    for (const [, name, value] of readFileSync(envFile, 'utf8').matchAll(/([^=]+)=([^\0]*)\0/g)) this.env[name] = value;
  }

  private async start(servers: Server[]): Promise<void> {
    for (const server of servers) {
      const portsBefore = readdirSync(this.portsDir);
      const env = { ...this.env, SPARE_PORT: String(await freePort()) };
      const program = this.sandbox.spawn('bash', ['--norc', '-uc', `exec env ${server.command}`], {
        cwd: this.env.PWD,
        env,
      });
      await program.waitForOutput(server.started);
      const ports = readdirSync(this.portsDir).filter((port) => !portsBefore.includes(port));
      this.running.push({ ...server, program, ports });
    }
    if (existsSync(join(this.portsDir, GATEWAY_PORT))) await this.awaitWorkers(servers);
  }

  /** A reader is slower than the first probes. */
  private async awaitWorkers(servers: Server[]): Promise<void> {
    const named = servers.flatMap(({ command }) => /--worker-urls( +http\S+)+/.exec(command)?.[0].match(/http/g) ?? []);
    const url = `http://127.0.0.1:${readFileSync(join(this.portsDir, GATEWAY_PORT), 'utf8')}/readiness`;
    await eventually(async () => {
      const state = await (await fetch(url)).json();
      if (state.status !== 'ready' || state.healthy_workers < Math.max(state.total_workers, named.length)) {
        throw new Error(`the gateway does not get ready: ${JSON.stringify(state)}`);
      }
    });
  }
}

export const isRun = ({ language, notRun }: Block) => language === 'sh' && !notRun;

/** Does what the page says, from top to bottom. Throws, naming the block, at the first thing that fails. */
export async function followPage(sandbox: Sandbox, { blocks }: Page): Promise<void> {
  const terminal = new Terminal(sandbox);
  const actions = blocks.filter((block) => isRun(block) || block.file || block.language === 'Ctrl-C');
  await terminal.provideFor(actions.map(({ text }) => text).join('\n'));
  for (const block of actions) {
    await terminal.follow(block).catch((error) => Promise.reject(new Error(`${block.where}: ${error.message}`)));
  }
  await terminal.interrupt();
}
