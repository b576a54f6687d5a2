import {
  BusError,
  type BusMessage,
  callRpc,
  decodeMessage,
  encodeMessage,
  retryAtStart,
  type Unsubscribe,
} from '@turnout/bus';
import { defineRpc, UsageError } from '@turnout/protocol';
import type { ServiceContext } from '@turnout/service';
import { z } from 'zod';
import { type Backend, IS_SHARED } from './open-store';
import type { PauseStore } from './stores/pause-store';

const FIRST_WAIT_MS = 300;
const WAIT_FOR_PEERS_MS = 3_000;

/** `identity` is absent while Redis is unreachable. */
const replicaSchema = z.object({ node: z.string(), backend: z.string(), identity: z.string().optional() });
type Replica = z.infer<typeof replicaSchema>;

/** `early` is from a newcomer that does not listen yet, and so gives way to any replica that does. */
const introductionSchema = replicaSchema.extend({ early: z.boolean().optional() });

const INTRODUCE = defineRpc({ subject: 'workflows.introduce', request: introductionSchema, reply: replicaSchema });

function canShare(a: Replica, b: Replica): boolean {
  return (
    a.backend === b.backend &&
    IS_SHARED[a.backend as Backend] &&
    (a.identity ?? b.identity) === (b.identity ?? a.identity)
  );
}

export function otherReplicas({ cluster }: ServiceContext): string[] {
  return cluster
    .alive('workflow-state')
    .map(({ name }) => name)
    .filter((name) => name !== cluster.name);
}

export function cannotShare(backend: Backend, peer: string): UsageError {
  const store = backend === 'redis' ? 'this Redis database' : `a ${backend} store`;
  return new UsageError(
    `another workflow-state replica (${peer}) is running, and cannot share ${store} with this one. ` +
      'Give every replica the same --redis, or run only one.',
  );
}

/** Undefined when no replica with an open store answers. Those that do agree, so one answer is enough. */
function introduce(
  { bus, config, log }: ServiceContext,
  own: z.infer<typeof introductionSchema>,
  timeoutMs: number,
): Promise<Replica | undefined> {
  return retryAtStart(config.current, log, 'ask for other workflow-state replicas', async () => {
    try {
      return await callRpc(bus, INTRODUCE, own, { timeoutMs });
    } catch (error) {
      if (own.early && error instanceof BusError && error.kind === 'no_responders') return undefined;
      if (!(error instanceof BusError && error.kind === 'timeout')) throw error;
      // After a stall of our own, the timer fires before the others' heartbeats have been read.
      await bus.flush();
      return undefined;
    }
  });
}

/**
 * Rejects if a replica on the bus keeps its pauses elsewhere: each would then miss the other's resumes.
 * Otherwise it answers later newcomers until the returned function is called.
 */
export async function joinReplicas(context: ServiceContext, backend: Backend, store: PauseStore): Promise<Unsubscribe> {
  const { bus, cluster, config } = context;
  if (config.current.nats.length === 0) return () => undefined;
  const describe = async (): Promise<Replica> => {
    return { node: cluster.name, backend, identity: await store.identity().catch(() => undefined) };
  };
  const own = await describe();
  // Until we listen ourselves, the bus says at once when nobody does, so a stalled replica can be waited for.
  const listener = await introduce(context, { ...own, early: true }, WAIT_FOR_PEERS_MS);
  if (listener && !canShare(own, listener)) throw cannotShare(backend, listener.node);
  const peers: Replica[] = [];
  let joined = false;

  const greet = async (message: BusMessage): Promise<void> => {
    const newcomer = introductionSchema.safeParse(decodeMessage(message.data)).data;
    if (!newcomer || newcomer.node === own.node) return;
    // Of two that start together, the one with the greater name gives way.
    if (joined || newcomer.early || own.node < newcomer.node) message.respond(encodeMessage(await describe()));
    else peers.push(newcomer);
  };
  const leave = bus.subscribe(INTRODUCE.subject, (message) => void greet(message).catch(() => undefined));
  try {
    let peer = await introduce(context, own, FIRST_WAIT_MS);
    if (!peer && otherReplicas(context).length > 0) peer = await introduce(context, own, WAIT_FOR_PEERS_MS);
    if (peer) peers.push(peer);
    const rival = peers.find((other) => !canShare(own, other));
    if (rival) throw cannotShare(backend, rival.node);
  } catch (error) {
    leave();
    throw error;
  }
  joined = true;
  return leave;
}
