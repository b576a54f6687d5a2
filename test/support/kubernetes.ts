import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { parse, stringify } from 'yaml';
import { renderChart } from './chart';
import { outputOf } from './command';
import { freePort } from './ports';
import type { Sandbox } from './sandbox';

export interface PodFields {
  namespace?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
}

/** A real API server on loopback, with no kubelet: a pod's status is whatever the test says. */
export class Kubernetes {
  private pids: number[] = [];

  constructor(
    private readonly sandbox: Sandbox,
    private readonly dir: string,
    private readonly port: number,
  ) {}

  /** After `stop`, brings it back with the same pods and accounts. */
  async start(): Promise<this> {
    const binDir = dirname(await outputOf('sh', ['-c', 'command -v kube-apiserver']));
    const pids = await outputOf('bash', [join(__dirname, 'kube-up.sh'), binDir, this.dir, this.port]);
    this.pids = pids.split(' ').map(Number);
    return this;
  }

  stop(): void {
    for (const pid of this.pids.splice(0)) process.kill(pid, 'SIGKILL');
  }

  /** Always as the administrator of this server, never with the user's own settings. */
  kubectl(...args: string[]): Promise<string> {
    const own = ['--kubeconfig', join(this.dir, 'kubeconfig'), '--cache-dir', join(this.dir, 'cache')];
    return outputOf('kubectl', [...own, ...args]);
  }

  helm(...args: string[]): Promise<string> {
    const env = { KUBECACHEDIR: join(this.dir, 'cache') };
    return outputOf('helm', ['--kubeconfig', join(this.dir, 'kubeconfig'), ...args], { env });
  }

  /** Applies the role that the chart ships, and returns a kubeconfig file that has that role and no more. */
  async discoveryKubeconfig(): Promise<string> {
    await this.kubectl('create', 'namespace', 'turnout');
    const rbac = await renderChart('--set', 'config.service_discovery=true', '--show-only', 'templates/rbac.yaml');
    await this.kubectl('apply', '-f', this.sandbox.file('rbac.yaml', rbac));
    return this.kubeconfigOf('turnout-discovery');
  }

  async kubeconfigOf(serviceAccount: string): Promise<string> {
    const config = parse(readFileSync(join(this.dir, 'kubeconfig'), 'utf8'));
    config.users[0].user = { token: await this.kubectl('create', 'token', serviceAccount, '-n', 'turnout') };
    return this.sandbox.file('kubeconfig', stringify(config));
  }

  /** A ready pod at 127.0.0.1. It has a node, so once deleted it stays terminating until it is deleted by force. */
  async addPod(name: string, { namespace = 'default', labels, annotations }: PodFields): Promise<void> {
    const spec = { nodeName: 'node', containers: [{ name: 'engine', image: 'engine' }] };
    const pod = { apiVersion: 'v1', kind: 'Pod', metadata: { name, namespace, labels, annotations }, spec };
    await this.kubectl('create', '-f', this.sandbox.file('pod.json', JSON.stringify(pod)));
    await this.setReady(name, true, namespace);
  }

  setReady(name: string, ready: boolean, namespace = 'default'): Promise<string> {
    const conditions = [{ type: 'Ready', status: ready ? 'True' : 'False' }];
    const status = { phase: 'Running', podIP: '127.0.0.1', podIPs: [{ ip: '127.0.0.1' }], conditions };
    return this.setStatus(name, status, namespace);
  }

  setStatus(name: string, status: object, namespace = 'default'): Promise<string> {
    const patch = ['--subresource', 'status', '--type', 'merge', '-p', JSON.stringify({ status })];
    return this.kubectl('patch', 'pod', name, '-n', namespace, ...patch);
  }
}

export async function startKubernetes(sandbox: Sandbox): Promise<Kubernetes> {
  const cluster = new Kubernetes(sandbox, sandbox.dir(), await freePort());
  sandbox.defer(() => cluster.stop());
  return cluster.start();
}
