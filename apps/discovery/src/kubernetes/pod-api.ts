import type * as Client from '@kubernetes/client-node';
import { messageOf, UsageError } from '@turnout/protocol';

export type Pod = Client.V1Pod;

export interface PodQuery {
  /** Undefined for all of them. */
  readonly namespace: string | undefined;
  readonly labelSelector: string;
}

export interface PodPage {
  readonly pods: readonly Pod[];
  readonly resourceVersion: string | undefined;
  readonly next: string | undefined;
}

/** The two calls that discovery makes, and so the two verbs that its role needs. */
export interface PodApi {
  list(query: PodQuery, next: string | undefined, signal: AbortSignal): Promise<PodPage>;
  /** Resolves when the server or `signal` ends the watch. */
  watch(
    query: PodQuery,
    resourceVersion: string | undefined,
    onChange: (pod: Pod, deleted: boolean) => void,
    signal: AbortSignal,
  ): Promise<void>;
}

const PAGE_PODS = 500;
const HTTP_FORBIDDEN = 403;
const HTTP_GONE = 410;
/** What the client falls back on when it has found no settings at all. */
const LAST_RESORT_SERVER = 'http://localhost:8080';

/** The official client takes over half a second to load, so only those who use it pay. */
export async function connectPodApi(kubeconfigFile: string | undefined): Promise<PodApi> {
  const client = await import('@kubernetes/client-node');
  const config = new client.KubeConfig();
  try {
    if (kubeconfigFile === undefined) config.loadFromDefault();
    else config.loadFromFile(kubeconfigFile);
  } catch (error) {
    // The first line alone: a YAML error goes on to quote the file, which holds credentials.
    throw new UsageError(`cannot read ${kubeconfigFile ?? 'the kubeconfig'}: ${messageOf(error).split('\n')[0]}`);
  }
  const server = config.getCurrentCluster()?.server;
  if (!server || (kubeconfigFile === undefined && server === LAST_RESORT_SERVER)) {
    throw new UsageError('--service-discovery found no cluster; run in a pod, or give --kubeconfig a current context');
  }
  return new OfficialPodApi(client, config);
}

class OfficialPodApi implements PodApi {
  constructor(
    private readonly client: typeof Client,
    private readonly config: Client.KubeConfig,
  ) {}

  async list({ namespace, labelSelector }: PodQuery, next: string | undefined, signal: AbortSignal): Promise<PodPage> {
    const api = this.coreApi(signal);
    const request = { labelSelector, limit: PAGE_PODS, _continue: next };
    try {
      const { items, metadata } = await (namespace === undefined
        ? api.listPodForAllNamespaces(request)
        : api.listNamespacedPod({ ...request, namespace }));
      return { pods: items, resourceVersion: metadata?.resourceVersion, next: metadata?._continue || undefined };
    } catch (error) {
      throw error instanceof this.client.ApiException ? refusal(error.code, namespace) : error;
    }
  }

  watch(
    ...[{ namespace, labelSelector }, resourceVersion, onChange, signal]: Parameters<PodApi['watch']>
  ): Promise<void> {
    const path = namespace === undefined ? '/api/v1/pods' : `/api/v1/namespaces/${namespace}/pods`;
    let opening: Promise<AbortController> | undefined;
    return new Promise<void>((resolve, reject) => {
      if (signal.aborted) return resolve();
      signal.addEventListener('abort', () => resolve(), { once: true });
      const onEvent = (type: string, object: Pod & { code?: number }): void => {
        if (type !== 'ERROR') onChange(object, type === 'DELETED');
        // Our place in the history has expired, which a new list cures.
        else if (object.code === HTTP_GONE) resolve();
        else reject(refusal(object.code, namespace));
      };
      const onDone = (error?: (Error & { statusCode?: number }) | null): void =>
        error ? reject(error.statusCode ? refusal(error.statusCode, namespace) : error) : resolve();
      opening = new this.client.Watch(this.config).watch(path, { labelSelector, resourceVersion }, onEvent, onDone);
      opening.catch(reject);
    }).finally(() => void opening?.then((request) => request.abort()).catch(() => undefined));
  }

  private coreApi(signal: AbortSignal): Client.CoreV1Api {
    const { CoreV1Api, createConfiguration, ServerConfiguration } = this.client;
    const configuration = createConfiguration({
      baseServer: new ServerConfiguration(this.config.getCurrentCluster()?.server ?? '', {}),
      authMethods: { default: this.config },
      promiseMiddleware: [
        { pre: async (request) => (request.setSignal(signal), request), post: async (reply) => reply },
      ],
    });
    return new CoreV1Api(configuration);
  }
}

function refusal(status: number | undefined, namespace: string | undefined): Error {
  if (status !== HTTP_FORBIDDEN) return new Error(`the Kubernetes API answered ${status}`);
  const where = namespace === undefined ? 'all namespaces, or set --service-discovery-namespace' : namespace;
  return new Error(`the Kubernetes API answered 403; let this account list and watch pods in ${where}`);
}
