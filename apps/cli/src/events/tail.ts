import { decodeMessage, type NatsBus } from '@turnout/bus';
import { AckPolicy, DeliverPolicy } from 'nats';
import { pipeline } from 'node:stream/promises';
import { type ConnectionFlags, withBus } from './connection';
import { live } from './live';
import { parseSince, Selection, type SelectionFlags } from './selection';

export interface TailFlags extends ConnectionFlags, SelectionFlags {
  readonly since?: string;
  readonly follow: boolean;
  readonly maxEvents?: number;
}

type Messages = AsyncIterable<{ readonly data: Uint8Array }>;

export async function tail(flags: TailFlags): Promise<void> {
  const { follow, since = follow ? undefined : 'all', maxEvents = Infinity } = flags;
  const selection = new Selection(flags);
  const start = since === undefined ? undefined : parseSince(since, Date.now());
  await withBus(flags, async (bus, stream) => {
    const subject = `${bus.prefix}.${selection.subject}`;
    const messages = start ? kept(bus, { stream, subject, start, follow }) : live(bus, subject);
    await pipeline(lines(messages, selection, maxEvents), process.stdout, { end: false }).catch(
      (error: NodeJS.ErrnoException) => {
        // A reader such as `head` has had enough.
        if (error.code !== 'EPIPE') throw error;
      },
    );
  });
}

async function* lines(messages: Messages, selection: Selection, maxEvents: number): AsyncIterable<string> {
  let count = 0;
  for await (const { data } of messages) {
    const event = decodeMessage(Buffer.from(data));
    if (!selection.includes(event)) continue;
    yield `${JSON.stringify(event)}\n`;
    if (++count >= maxEvents) return;
  }
}

async function* kept(
  { connection }: NatsBus,
  { stream, subject, start, follow }: { stream: string; subject: string; start: Date; follow: boolean },
): Messages {
  // The client's ordered consumer retries a refusal in silence, and cannot tell that there is nothing to read.
  const { consumers } = await connection.jetstreamManager();
  const probe = await consumers.add(stream, {
    ack_policy: AckPolicy.None,
    filter_subject: subject,
    deliver_policy: DeliverPolicy.StartTime,
    opt_start_time: start.toISOString(),
  });
  await consumers.delete(stream, probe.name);
  let keptCount = probe.num_pending;
  if (!follow && keptCount === 0) return;
  const from = { filterSubjects: subject, opt_start_seq: probe.delivered.stream_seq + 1 };
  const messages = await (await connection.jetstream().consumers.get(stream, from)).consume();
  try {
    for await (const message of messages) {
      yield message;
      if (!follow && (--keptCount === 0 || message.info.pending === 0)) return;
    }
  } finally {
    messages.stop();
  }
}
