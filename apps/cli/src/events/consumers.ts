import { UsageError } from '@turnout/protocol';
import { AckPolicy, nanos } from 'nats';
import { type ConnectionFlags, withBus } from './connection';
import { Selection } from './selection';

export interface AddFlags extends ConnectionFlags {
  readonly type?: string;
  readonly ackWaitSecs: number;
}
export type RemoveFlags = ConnectionFlags;

/** Adding one that exists keeps its position, so a deployment can run this every time. */
export async function add(name: string, flags: AddFlags): Promise<void> {
  checkName(name);
  if (flags.type?.includes(',')) throw new UsageError('a consumer takes one --type; leave it out to get all events');
  const { subject } = new Selection({ type: [flags.type ?? '*'] });
  await withBus(flags, async (bus, stream) => {
    const { consumers } = await bus.connection.jetstreamManager();
    const { num_pending } = await consumers.add(stream, {
      durable_name: name,
      filter_subject: `${bus.prefix}.${subject}`,
      ack_policy: AckPolicy.Explicit,
      ack_wait: nanos(flags.ackWaitSecs * 1000),
    });
    console.log(`consumer ${name} of ${stream} has ${num_pending} events waiting`);
  });
}

export async function remove(name: string, flags: RemoveFlags): Promise<void> {
  checkName(name);
  await withBus(flags, async (bus, stream) => {
    await (await bus.connection.jetstreamManager()).consumers.delete(stream, name);
  });
}

function checkName(name: string): void {
  if (!/^[\w-]{1,64}$/.test(name)) throw new UsageError("a consumer's name is up to 64 letters, digits, - and _");
}
