import type { NatsBus } from '@turnout/bus';
import type { Msg } from 'nats';
import { Readable } from 'node:stream';

const MAX_UNREAD_EVENTS = 100_000;

/** A plain subscription, which needs no right to JetStream. NATS does not wait for its reader, so it can overflow. */
export async function* live(bus: NatsBus, subject: string, maxUnread = MAX_UNREAD_EVENTS): AsyncIterable<Msg> {
  const unread = new Readable({ objectMode: true, read: () => undefined });
  let failure: Error | undefined;
  const subscription = bus.connection.subscribe(subject, {
    callback(refusal, message) {
      if (!refusal && unread.readableLength < maxUnread) return void unread.push(message);
      failure = refusal ?? new Error(`the reader is ${maxUnread} events behind; with --since 0s they wait in NATS`);
      subscription.unsubscribe();
    },
  });
  void subscription.closed.then(() => unread.push(null));
  await bus.flush();
  console.error(`listening on ${subject}`);
  yield* unread;
  if (failure) throw failure;
}
