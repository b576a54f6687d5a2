import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import type { Service } from './gateway';
import type { Sandbox } from './sandbox';
import { sleep } from './wait';

const PROBE_MS = 200;
/** How long the news of a terminating pod takes to reach the balancer. */
const LAG_MS = 500;

export const isReady = (service: Service) =>
  fetch(`${service.metricsUrl}/readiness`).then(
    async (response) => (await response.text(), response.ok),
    () => false,
  );

/**
 * Stands in for a Kubernetes Service. Each new connection goes to an ingress that was lately ready, and stays there.
 * It learns of a shutdown late, and retries nothing.
 */
export class Balancer {
  url: string;
  private readonly endpoints = new Map<Service, { ready: boolean; untilMs: number }>();
  private turn = 0;

  static async start(sandbox: Sandbox): Promise<Balancer> {
    const balancer = new Balancer();
    const server = createServer({ noDelay: true }, (socket) => balancer.forward(socket));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    sandbox.defer(() => void server.close());
    balancer.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    return balancer;
  }

  /** Takes an ingress that is ready, and follows its readiness from then on. */
  add(ingress: Service): void {
    const endpoint = { ready: true, untilMs: Infinity };
    this.endpoints.set(ingress, endpoint);
    void (async () => {
      while (ingress.program.running) {
        const ready = await isReady(ingress);
        await sleep(PROBE_MS);
        endpoint.ready = ready;
      }
    })();
  }

  terminating(ingress: Service): void {
    this.endpoints.get(ingress).untilMs = performance.now() + LAG_MS;
  }

  private forward(client: Socket): void {
    const usable = [...this.endpoints].filter(([, { ready, untilMs }]) => ready && performance.now() < untilMs);
    if (usable.length === 0) return void client.destroy();
    const { port } = new URL(usable[this.turn++ % usable.length][0].url);
    const upstream = connect({ host: '127.0.0.1', port: Number(port), noDelay: true });
    client.on('error', () => upstream.destroy()).pipe(upstream);
    upstream.on('error', () => client.destroy()).pipe(client);
  }
}
