import type { Override } from '@turnout/config';

export interface BusFlags {
  readonly nats?: string;
  readonly natsCreds?: string;
  readonly busPrefix?: string;
  readonly dataDir?: string;
}

export function busOverrides(flags: BusFlags, gatewayKeys: Record<string, unknown> = {}): Override[] {
  const fromFile = Object.entries(gatewayKeys).filter(([key]) => /^(nats|bus_prefix|data_dir)/.test(key));
  const fromFlags = Object.entries({
    nats: flags.nats,
    nats_creds: flags.natsCreds,
    bus_prefix: flags.busPrefix,
    data_dir: flags.dataDir,
  });
  return [...fromFile, ...fromFlags].flatMap(([key, value]): Override[] =>
    value === undefined || value === '' ? [] : [{ path: [key], value, source: `--${key.replaceAll('_', '-')}` }],
  );
}
