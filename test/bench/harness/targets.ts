import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { toolsDir } from '../../../scripts/search-path.cjs';
import {
  eventually,
  freePort,
  type Sandbox,
  type ServiceOptions,
  startService,
  startSplitGateway,
} from '../../support';

const PORTKEY = '@portkey-ai/gateway';
const PORTKEY_VERSION = '1.15.2';

/** A gateway under load, and every process that works for it. */
export interface Target {
  url: string;
  pids: number[];
  headers?: Record<string, string>;
}

export async function startScript(sandbox: Sandbox, name: string, args: string[] = []): Promise<Target> {
  const program = sandbox.spawn(process.execPath, [join(__dirname, name), ...args]);
  return { url: (await program.waitForOutput(/(http:\S+)\n/))[1], pids: [program.pid] };
}

/** It answers under any base path, so one process can stand for many workers. */
export const startBenchEngine = async (sandbox: Sandbox) => (await startScript(sandbox, 'engine.mjs')).url;

export const startBareProxy = (sandbox: Sandbox, engineUrl: string) =>
  startScript(sandbox, 'bare-proxy.mjs', [engineUrl]);

export async function startNginx(sandbox: Sandbox, engineUrl: string): Promise<Target> {
  const [port, dir] = [await freePort(), sandbox.dir()];
  const tempPaths = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((kind) => `${kind}_temp_path ${dir};`);
  const config = `
    daemon off; master_process off; pid ${dir}/pid; events {}
    http {
      access_log off; client_body_buffer_size 1m; keepalive_requests 1000000; ${tempPaths.join(' ')}
      upstream engine { server ${new URL(engineUrl).host}; keepalive 64; keepalive_requests 1000000; }
      server {
        listen 127.0.0.1:${port};
        location / { proxy_pass http://engine; proxy_http_version 1.1; proxy_set_header Connection ""; proxy_buffering off; }
      }
    }`;
  const program = sandbox.spawn('nginx', ['-e', 'stderr', '-c', sandbox.file('nginx.conf', config)]);
  const url = `http://127.0.0.1:${port}`;
  await eventually(() => fetch(url));
  return { url, pids: [program.pid] };
}

export async function startPortkey(sandbox: Sandbox, engineUrl: string): Promise<Target> {
  const prefix = join(toolsDir, 'portkey');
  const script = join(prefix, 'node_modules', PORTKEY, 'build/start-server.js');
  if (!existsSync(script)) {
    const install = ['install', '--ignore-scripts', '--prefix', prefix, `${PORTKEY}@${PORTKEY_VERSION}`];
    execFileSync('npm', install, { stdio: ['ignore', 2, 2] });
  }
  const port = await freePort();
  const program = sandbox.spawn(process.execPath, [script, `--port=${port}`, '--headless']);
  const url = `http://127.0.0.1:${port}`;
  await eventually(() => fetch(url));
  const headers = {
    'x-portkey-provider': 'openai',
    'x-portkey-custom-host': `${engineUrl}/v1`,
    authorization: 'Bearer x',
  };
  return { url, pids: [program.pid], headers };
}

export async function startInProcess(sandbox: Sandbox, flags: string[], workerCount: number, options?: ServiceOptions) {
  const service = await (await startService(sandbox, 'serve', flags, options)).ready(workerCount);
  return { url: service.url, pids: [service.program.pid] };
}

export async function startOnNats(sandbox: Sandbox, flags: string[], workerCount: number, options?: ServiceOptions) {
  const { nats, ingress, discovery, adapter } = await startSplitGateway(sandbox, flags, options);
  await ingress.ready(workerCount);
  return { url: ingress.url, pids: [nats, ingress, discovery, adapter].map(({ program }) => program.pid) };
}
