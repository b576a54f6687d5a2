import { messageLog, NatsBus } from '@turnout/bus';
import { loadConfig } from '@turnout/config';
import { eventStreamName, UsageError } from '@turnout/protocol';
import { ErrorCode, type NatsError } from 'nats';
import { type BusFlags, busOverrides } from '../bus-flags';

const STREAM_NOT_FOUND = 10059;

export interface ConnectionFlags extends BusFlags {
  readonly config?: string;
}

/** Connects for the length of `use`, and puts JetStream's refusals in the user's terms. */
export async function withBus(
  flags: ConnectionFlags,
  use: (bus: NatsBus, stream: string) => Promise<void>,
): Promise<void> {
  const config = loadConfig({ file: flags.config, overrides: busOverrides(flags) });
  if (config.nats.length === 0) throw new UsageError('events are on NATS; give --nats URL or set TURNOUT_NATS');
  const bus = await NatsBus.connect({ ...config, nats_startup_timeout_secs: 0 }, messageLog(console.error));
  const stream = eventStreamName(bus.prefix);
  try {
    await use(bus, stream);
  } catch (cause) {
    const { code, api_error } = cause as NatsError;
    if (code === (ErrorCode.PermissionsViolation as string)) {
      throw new Error(`this NATS user may not manage the consumers of ${stream}; use the operator's`, { cause });
    }
    if (api_error?.err_code !== STREAM_NOT_FOUND) throw cause;
    throw new Error(`there is no stream ${stream}; has a gateway with this --bus-prefix run here?`, { cause });
  } finally {
    await bus.close();
  }
}
