import { Injectable, type OnApplicationShutdown } from '@nestjs/common';
import { callRpc, decodeMessage, encodeMessage, type Unsubscribe } from '@turnout/bus';
import { responseOwnerRpc, type RoutingFact, type Rpc, type RpcFailure, warmUpRpc } from '@turnout/protocol';
import { ServiceContext } from '@turnout/service';
import { LRUCache } from 'lru-cache';
import { ResponseOwners } from '../inference/response-owners';
import { inBatches } from './facts';
import { Peers } from './peers';
import { RoutingMemory } from './routing-memory';

const ASK_TIMEOUT_MS = 1_000;
const MAX_WARM_UPS = 32;
const ABANDONED_AFTER_MS = 30_000;

interface Reading {
  readonly batches: Iterator<RoutingFact[], void>;
  nextPage: number;
}

const refusal = (message: string): RpcFailure => ({ error: { code: 'invalid_request', message } });

/** Questions between ingress replicas. The subjects hold this replica's name, so they cannot be Nest patterns. */
@Injectable()
export class PeerQuestions implements OnApplicationShutdown {
  private readonly readings = new LRUCache<string, Reading>({
    max: MAX_WARM_UPS,
    ttl: ABANDONED_AFTER_MS,
    ttlAutopurge: true,
    updateAgeOnGet: true,
  });
  private readonly subscriptions: Unsubscribe[];

  constructor(
    private readonly context: ServiceContext,
    private readonly memory: RoutingMemory,
    owners: ResponseOwners,
    peers: Peers,
  ) {
    owners.askPeers = (response_id) => this.ask(peers.answering, response_id);
    const { name } = context.cluster;
    this.subscriptions = [
      this.answer(warmUpRpc(name), ({ from, page }) => this.page(from, page)),
      this.answer(responseOwnerRpc(name), ({ response_id }) => {
        const worker_id = owners.workerIdOf(response_id);
        return worker_id === undefined ? refusal('no such response is remembered') : { worker_id };
      }),
    ];
  }

  onApplicationShutdown(): void {
    for (const unsubscribe of this.subscriptions) unsubscribe();
    this.readings.clear();
  }

  /** The first replica that knows answers for all. */
  private async ask(peers: readonly string[], response_id: string): Promise<string | undefined> {
    const asking = peers.map((peer) =>
      callRpc(this.context.bus, responseOwnerRpc(peer), { response_id }, { timeoutMs: ASK_TIMEOUT_MS }),
    );
    return (await Promise.any(asking).catch(() => undefined))?.worker_id;
  }

  private page(reader: string, page: number): { facts: RoutingFact[]; last: boolean } | RpcFailure {
    const { memory, readings } = this;
    if (page === 0) readings.set(reader, { batches: inBatches(memory.recall(), memory.batchBytes), nextPage: 0 });
    const reading = readings.get(reader);
    if (!reading || page !== reading.nextPage++) return refusal('this warm-up has lapsed');
    const { value, done = false } = reading.batches.next();
    if (done) readings.delete(reader);
    return { facts: value ?? [], last: done };
  }

  private answer<Request extends object, Reply extends object>(
    rpc: Rpc<Request, Reply>,
    handle: (request: Request) => Reply | RpcFailure,
  ): Unsubscribe {
    return this.context.bus.subscribe(rpc.subject, (message) => {
      const request = rpc.request.safeParse(decodeMessage(message.data)).data;
      message.respond(encodeMessage(request ? handle(request) : refusal('the request cannot be read')));
    });
  }
}
