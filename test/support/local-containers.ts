import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { TURNOUT_BIN } from './command';
import { freePort } from './ports';
import type { Program } from './program';
import type { Sandbox } from './sandbox';

export interface Container {
  /** Its host name. */
  name: string;
  /** `turnout` is the image's entry point; any other program is looked up on PATH. */
  command: string[];
  env: Record<string, string>;
  /** The files at each mount point. */
  mounts: Record<string, Record<string, string>>;
}

const isPortFlag = (flag: string | undefined) => /^--(prometheus-)?port$/.test(flag);

/** Runs containers' commands as local processes. Only hosts, ports and mount points change; all stay on loopback. */
export class LocalContainers {
  /** With a read-only root, these must stay empty. */
  readonly workingDirs: string[] = [];
  private readonly ports = new Map<string, number>();

  constructor(private readonly sandbox: Sandbox) {}

  /** Lets a server of the test's own be reached as `host:port`. */
  standIn(address: string, url: string): void {
    this.ports.set(address, Number(new URL(url).port));
  }

  /** Rewrites each URL in `text` as seen from the container `from`. One that nothing here serves is an error. */
  resolve(text: string, from?: string): string {
    return text.replace(/(?<=:\/\/(?:[^@/\s]*@)?)([\w.-]+):(\d+)\b/g, (_address, host, port) => {
      const address = `${host === '127.0.0.1' ? from : host}:${port}`;
      if (!this.ports.has(address)) throw new Error(`nothing listens at ${address}`);
      return `127.0.0.1:${this.ports.get(address)}`;
    });
  }

  async start(containers: Container[]): Promise<Record<string, Program>> {
    for (const { name, command } of containers) {
      // On loopback, a container could be reached by no other and by no probe.
      if (!command.includes('0.0.0.0')) throw new Error(`${name} does not listen on all addresses`);
      for (const port of command.filter((_, index) => isPortFlag(command[index - 1]))) {
        this.ports.set(`${name}:${port}`, await freePort());
      }
    }
    return Object.fromEntries(containers.map((container) => [container.name, this.run(container)]));
  }

  private run({ name, command, env, mounts }: Container): Program {
    const root = this.sandbox.dir();
    for (const [path, files] of Object.entries(mounts)) {
      mkdirSync(join(root, path), { recursive: true });
      for (const [file, text] of Object.entries(files)) writeFileSync(join(root, path, file), this.resolve(text, name));
    }
    const [program, ...args] = command.map((arg, index) => {
      if (isPortFlag(command[index - 1])) return String(this.ports.get(`${name}:${arg}`));
      if (Object.keys(mounts).some((path) => arg.startsWith(path))) return join(root, arg);
      return arg === '0.0.0.0' ? '127.0.0.1' : this.resolve(arg, name);
    });
    const variables = Object.entries(env).map(([variable, value]) => [variable, this.resolve(value, name)]);
    const options = { cwd: this.sandbox.dir(), env: Object.fromEntries(variables) };
    this.workingDirs.push(options.cwd);
    return program === 'turnout'
      ? this.sandbox.spawn(process.execPath, [TURNOUT_BIN, ...args], options)
      : this.sandbox.spawn(program, args, options);
  }
}
