import { synthesizeLines } from '@turnout/traces';
import { connect } from 'nats';
import type { Server } from './servers';

export const SMALL_TRACE = [...synthesizeLines({ plays: 3, turns: 10, maxContextTokens: 4000 })].join('');
/** Its first line passes for a trace, so the fault is found only when the job runs. */
export const BROKEN_TRACE = '{"timestamp":0,"input_length":1,"output_length":1,"hash_ids":[1]}\n{"timestamp":\n';

/** Queues a replay job as another program would, and returns its id. */
export async function submitReplay(nats: Server, name: string, trace: string, settings = {}): Promise<string> {
  const client = await connect({ servers: nats.url });
  try {
    const traces = await client.jetstream().views.os('turnout_replay_traces');
    await traces.putBlob({ name }, Buffer.from(trace));
    const submission = JSON.stringify({ traces: [name], settings });
    const reply = await client.request('turnout.replay.submit', submission, { timeout: 40_000 });
    const { job_id } = reply.json<{ job_id?: string }>();
    if (!job_id) throw new Error(reply.string());
    return job_id;
  } finally {
    await client.close();
  }
}

/** For `node --require`: a job's thread stops for good half way, so the job stays running and costs no processor. */
export const STALL_HALF_WAY = `
  const { parentPort } = require('worker_threads');
  if (parentPort) {
    const post = parentPort.postMessage.bind(parentPort);
    parentPort.postMessage = (message) => {
      post(message);
      if (message?.kind === 'progress' && message.done >= 0.5) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
    };
  }`;
