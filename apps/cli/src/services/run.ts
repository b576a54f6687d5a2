import { acceptSmgFlags, addConfigFlags, type ConfigSource, LiveConfig, loadConfig } from '@turnout/config';
import { type ServiceName, UsageError } from '@turnout/protocol';
import { ServiceHost } from '@turnout/service';
import { createLogger } from '@turnout/telemetry';
import { Command } from 'commander';
import { captureOverrides, withRecorder } from '../recording/while-serving';
import { demoNotice, startDemoEngines } from '../sim-engine/demo';
import { loadServices } from './starters';

/** npm passes Ctrl-C on to a child that has had it from the terminal already. */
const SAME_SIGNAL_MS = 500;

/** Runs one service, or all of them, until SIGTERM or SIGINT. */
export async function runServices(name: ServiceName | 'serve', description: string, args: string[]): Promise<void> {
  const { file, overrides: given = [], demo, record, notes } = parseFlags(name, description, args);
  const overrides = record === undefined ? given : [...given, ...captureOverrides({ file, overrides: given })];
  const engines = demo && name === 'serve' ? await startDemoEngines(loadConfig({ file, overrides })) : [];
  const simulated = { path: ['worker_urls'], value: engines.map(({ url }) => url), source: '--demo' };
  const config = new LiveConfig({ file, overrides: engines.length > 0 ? [...overrides, simulated] : overrides });
  if (name !== 'serve' && config.current.nats.length === 0) {
    throw new UsageError(`${name} needs --nats URL to meet the other services; "turnout serve" runs without NATS`);
  }
  const log = createLogger(config.current.log_level);
  for (const note of notes) log.info({}, note);
  config.onChange((next) => (log.level = next.log_level));
  process.on('SIGHUP', () => config.reload(log));

  const host = new ServiceHost(config, log);
  try {
    const services = await loadServices(name);
    for (const service of services) {
      if (record !== undefined && service[0] === 'ingress') service[1] = withRecorder(service[1], record);
    }
    await host.start(services);
    const stopping = stopSignal();
    log.info({ command: name }, 'started');
    if (engines.length > 0) console.error(demoNotice(engines, config.current));
    log.info({ signal: await stopping }, 'draining; a second signal stops at once');
  } finally {
    await host.close();
  }
  log.info({}, 'stopped');
  // A probe of a frozen engine may still hold a socket.
  process.exit(0);
}

export function parseFlags(
  name: string,
  description: string,
  args: string[],
): ConfigSource & { demo: boolean; record?: string; notes: string[] } {
  const command = new Command(`turnout ${name}`)
    .description(description)
    .option('--config <file>', 'YAML settings, reloaded on SIGHUP and when the file changes')
    .option('--demo', 'serve: start two simulated engines if no workers are given')
    .option('--record <file>', 'serve, ingress: record traffic, without its text, to this new trace file')
    .exitOverride();
  const readOverrides = addConfigFlags(command);
  const { args: accepted, notes } = acceptSmgFlags(command, args);
  command.parse(accepted, { from: 'user' });
  const { config, demo = false, record } = command.opts<{ config?: string; demo?: boolean; record?: string }>();
  return {
    file: config,
    overrides: readOverrides(),
    demo,
    record: name === 'serve' || name === 'ingress' ? record : undefined,
    notes,
  };
}

function stopSignal(): Promise<NodeJS.Signals> {
  return new Promise((resolve) => {
    let firstAtMs: number | undefined;
    const stop = (signal: NodeJS.Signals): void => {
      firstAtMs ??= Date.now();
      if (Date.now() - firstAtMs > SAME_SIGNAL_MS) process.exit(1);
      resolve(signal);
    };
    process.on('SIGTERM', stop).on('SIGINT', stop);
  });
}
