import { messageOf, UsageError } from '@turnout/protocol';
import { serviceLevel, simulate, simulationSettings } from '@turnout/simulator';
import { fileOnDisk, readTrace, type TraceGraph } from '@turnout/traces';
import type { MessagePort } from 'node:worker_threads';

import { JOB_VERSION } from './job';
import { failure } from './outcome';
import type { ThreadReply, ThreadRequest } from './thread-messages';

/** The far side of a `JobThread`. */
export function serveJobs(port: MessagePort): void {
  const send = (reply: ThreadReply): void => port.postMessage(reply);
  let graph: TraceGraph | undefined;

  const answer = async (request: ThreadRequest): Promise<ThreadReply> => {
    if (request.kind === 'load') {
      // The old trace must be free to go before the new one grows.
      graph = undefined;
      graph = await readTrace(
        request.files.map(({ name, path, shownAs }) => fileOnDisk(name, path, shownAs)),
        {
          play: request.trace.play,
          traceBlockSize: request.trace.trace_block_size,
          nestedTimestampBasis: request.trace.nested_timestamp_basis,
          onWarning: (message) => send({ kind: 'warning', message }),
        },
      );
      return { kind: 'loaded' };
    }
    if (!graph) throw new Error('no trace is loaded');
    const settings = simulationSettings(request.settings);
    const { report, rows } = simulate(graph, settings, {
      onProgress: (done, total) => send({ kind: 'progress', done: done / total }),
      wallClockMs: () => performance.now(),
    });
    const service_level = { ...serviceLevel(report, rows, settings) };
    return { kind: 'ended', outcome: { v: JOB_VERSION, status: 'completed', report: { ...report }, service_level } };
  };

  port.on('message', (request: ThreadRequest) => {
    answer(request).then(send, (error: unknown) => {
      const badInput = request.kind === 'load' ? 'trace' : 'settings';
      send({ kind: 'ended', outcome: failure(error instanceof UsageError ? badInput : 'worker', messageOf(error)) });
    });
  });
}
