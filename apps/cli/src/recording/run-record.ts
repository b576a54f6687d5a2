import { NatsBus } from '@turnout/bus';
import { loadConfig } from '@turnout/config';
import { UsageError } from '@turnout/protocol';
import { Recorder, type RecordingSummary } from '@turnout/recording';

import { type BusFlags, busOverrides } from '../bus-flags';
import { STOP_SIGNALS } from '../output/scratch-folder';

const SILENCE_MS = 15_000;
const NOTHING_HEARD = 'capture is on only where ingress has --capture-key or TURNOUT_CAPTURE_KEY';

export interface RecordFlags extends BusFlags {
  readonly config?: string;
  readonly output: string;
  readonly maxRequests?: number;
  readonly durationSecs?: number;
}

export async function runRecord(flags: RecordFlags): Promise<void> {
  const config = loadConfig({ file: flags.config, overrides: busOverrides(flags) });
  if (config.nats.length === 0) {
    throw new UsageError('trace record needs --nats URL; without NATS, run "turnout serve --record FILE"');
  }
  const tell = (_fields: object, message: string): void => console.error(message);
  const bus = await NatsBus.connect(config, { info: () => undefined, warn: tell, error: tell });
  try {
    const recorder = await Recorder.start(bus, { ...flags, warn: (message) => console.error(`warning: ${message}`) });
    const stopped = stopRequest(flags.durationSecs);
    console.error(`recording to ${flags.output}; Ctrl-C ends it`);
    const hint = (): unknown => recorder.summary.requests === 0 && console.error(`nothing yet; ${NOTHING_HEARD}`);
    setTimeout(hint, SILENCE_MS).unref();
    await Promise.race([recorder.ended, stopped]);
    const summary = await recorder.close();
    if (summary.requests === 0) throw new Error(`no request was recorded, so there is no file; ${NOTHING_HEARD}`);
    console.log(describeRecording(summary, flags.output));
  } finally {
    await bus.close();
  }
}

/** The listeners stay, so that a repeated Ctrl-C cannot cut the last row short. */
function stopRequest(durationSecs: number | undefined): Promise<unknown> {
  return new Promise((resolve) => {
    for (const signal of STOP_SIGNALS) process.on(signal, resolve);
    if (durationSecs !== undefined) setTimeout(resolve, durationSecs * 1000).unref();
  });
}

function describeRecording({ requests, plays, lost, estimated }: RecordingSummary, path: string): string {
  return [
    `recorded ${requests} requests in ${plays} plays to ${path}`,
    ...(lost > 0 ? [`${lost} were lost on the way`] : []),
    ...(estimated > 0 ? [`${estimated} have guessed lengths, since no usage was reported`] : []),
  ].join('; ');
}
