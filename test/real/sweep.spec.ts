import {
  asNatsUser,
  collectEvents,
  eventually,
  runTurnout,
  startNats,
  TURNOUT_BIN,
  useSandbox,
} from '@turnout/test-support';
import { synthesizeLines } from '@turnout/traces';
import { connect } from 'nats';
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';

const suite = useSandbox('suite');
const sandbox = useSandbox();
const TRACE = [...synthesizeLines({ plays: 3, turns: 10, maxContextTokens: 8000 })].join('');
const GRID = ['--policy', 'least_wait,round_robin', '--workers', '1,3'];
const prefix = 'sweeps';
let nats, client, trace, localRuns, events;

/** Changes what a job's thread does on being told to simulate. */
const onSimulate = (code) => `
  const { parentPort } = require('worker_threads');
  if (parentPort) {
    const on = parentPort.on.bind(parentPort);
    parentPort.on = (event, handle) => on(event, (message) => {
      if (message?.kind === 'run') { ${code} }
      handle(message);
    });
  }`;
const block = (ms) => `Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ${ms});`;

async function startWorker(preload = '', url = nats.url) {
  const bus = ['--nats', asNatsUser(url, 'replay-worker'), '--bus-prefix', prefix];
  const flags = [...bus, '--prometheus-port', 0, '--replay-claim-secs', 2];
  const args = ['--require', sandbox.file('preload.cjs', preload), TURNOUT_BIN, 'replay-worker', ...flags];
  const worker = sandbox.spawn(process.execPath, args, { env: { TMPDIR: sandbox.dir() } });
  await worker.waitForOutput(/taking replay jobs/);
  return worker;
}

const sweepArgs = (grid = GRID, path = trace) => [
  'sweep',
  path,
  ...grid,
  '--nats',
  nats.url,
  '--bus-prefix',
  prefix,
  '--format',
  'json',
];
const digests = (runs) => runs.map((run) => run.report.result_digest);
const seen = (verb) => events.filter((event) => event.type === `turnout.replay.${verb}`).map((event) => event.data);
const ask = async (subject, body) =>
  (await client.request(`${prefix}.replay.${subject}`, JSON.stringify(body), { timeout: 20_000 })).json();

beforeAll(async () => {
  trace = suite.file('t.jsonl', TRACE);
  localRuns = JSON.parse(
    (await runTurnout(['sweep', trace, ...GRID, '--data-dir', suite.dir(), '--format', 'json'])).stdout,
  ).runs;
});

beforeEach(async () => {
  nats = await startNats(sandbox, { prefix });
  client = await connect({ servers: nats.url });
  sandbox.defer(() => client.close());
  events = await collectEvents(sandbox, nats, `${prefix}.events.replay.*`);
});

it('lists the runs in the order of the combinations, each as `replay` gives it', async () => {
  expect(localRuns.map(({ settings }) => `${settings.policy} ${settings.workers}`)).toEqual([
    'least_wait 1',
    'least_wait 3',
    'round_robin 1',
    'round_robin 3',
  ]);
  const { stdout } = await runTurnout(['replay', trace, '--policy', 'round_robin', '--workers', 3, '--format', 'json']);
  expect(JSON.parse(stdout).result_digest).toBe(digests(localRuns)[3]);
});

it('tells timing profiles apart by their files', async () => {
  const profile = '{"prefill":[[1,1],[2,1]],"decode":[[1,1],[2,1]]}';
  const timings = ['a100.json', 'h100.json'].map((name) => sandbox.file(name, profile));
  const { stdout } = await runTurnout(['sweep', trace, '--timing', timings.join(), '--data-dir', sandbox.dir()]);
  expect(stdout).toMatch(/Runs.*a100\.json.*h100\.json.*Capacity/s);
});

it('survives an interrupted sweep and a worker killed in mid-job, and runs no finished job again', async () => {
  const doomed = await startWorker(onSimulate(block(Infinity)));
  const interrupted = sandbox.spawn(process.execPath, [TURNOUT_BIN, ...sweepArgs()]);
  await eventually(() => expect(seen('started')).toHaveLength(1));
  await doomed.stop('SIGKILL');
  await interrupted.waitForOutput(/no replay worker has reported for 6 s/);
  await interrupted.stop('SIGKILL');
  await startWorker();
  const resumed = await runTurnout(sweepArgs());
  expect(digests(JSON.parse(resumed.stdout).runs)).toEqual(digests(localRuns));
  await eventually(() =>
    expect(
      seen('completed')
        .map(({ attempt }) => attempt)
        .sort(),
    ).toEqual([1, 1, 1, 2]),
  );
  expect((await runTurnout(sweepArgs())).stderr.match(/stored/g)).toHaveLength(4);
  expect(seen('started')).toHaveLength(5);
});

it('does not count a job that a stopping worker hands back as an attempt', async () => {
  const stopping = await startWorker(onSimulate(block(Infinity)));
  const sweep = runTurnout(sweepArgs([]));
  await eventually(() => expect(seen('started')).toHaveLength(1));
  expect(await stopping.stop('SIGTERM')).toBe(0);
  await startWorker();
  expect((await sweep).status).toBe(0);
  await eventually(() => expect(seen('completed')).toMatchObject([{ attempt: 1 }]));
  expect((await ask('list', {})).finished).toBe(1);
});

it("saves each run's rows as `replay` does, from threads and from workers", async () => {
  const rowsOf = async (...args) => {
    const out = sandbox.dir();
    expect(await runTurnout([...args, '--capture-per-request', '--output-dir', out])).toMatchObject({ status: 0 });
    return readFileSync(join(out, 'requests.jsonl'), 'utf8');
  };
  await startWorker();
  const [single, local, remote] = await Promise.all([
    rowsOf('replay', trace, '--workers', 3),
    rowsOf('sweep', trace, '--workers', '1,3', '--threads', 1, '--data-dir', sandbox.dir()),
    rowsOf(...sweepArgs(['--workers', '1,3'])),
  ]);
  expect(remote).toBe(local);
  expect(local.slice(local.indexOf('{"run":1,')).replaceAll('"run":1,', '')).toBe(single);
});

it('keeps the claim of a job that outlasts it', async () => {
  await Promise.all([1, 2].map(() => startWorker(onSimulate(block(3000)))));
  expect((await runTurnout(sweepArgs([]))).status).toBe(0);
  expect(seen('started')).toHaveLength(1);
  expect(seen('progress').length).toBeGreaterThan(0);
});

it('reports a job that keeps failing with its error, beside the others', async () => {
  await startWorker(onSimulate(`if (message.settings.workers === 3) throw new Error('no threes');`));
  const { status, stdout, stderr } = await runTurnout(sweepArgs(['--workers', '1,3']));
  expect([status, stderr]).toEqual([1, expect.stringContaining('1 of 2 jobs failed; the first: no threes')]);
  expect(JSON.parse(stdout).runs).toMatchObject([
    { report: { result_digest: digests(localRuns)[0] } },
    { report: null, error: 'no threes' },
  ]);
  await eventually(() => expect(seen('failed')).toMatchObject([{ attempt: 3, error: 'no threes' }]));

  const broken = await runTurnout(sweepArgs(GRID, sandbox.file('broken.jsonl', `${TRACE}{"id":"x"}`)));
  expect(broken).toEqual({ status: 2, stdout: '', stderr: expect.stringContaining('broken.jsonl:4: block_size') });
});

it('finishes after a crash of NATS left the consumer ahead of its queue', async () => {
  await startWorker();
  expect((await runTurnout(sweepArgs())).status).toBe(0);
  await nats.stop();
  // What a kill between deleting a stream's last block and making its next one leaves behind.
  rmSync(join(nats.dir, 'jetstream/GATEWAY/streams/SWEEPS_REPLAY_JOBS/msgs'), { recursive: true });
  await nats.start();
  const { stdout } = await runTurnout([...sweepArgs(), '--rerun']);
  expect(digests(JSON.parse(stdout).runs)).toEqual(digests(localRuns));
});

it('takes a job from a plain NATS client', async () => {
  await startWorker();
  const bucket = (name) => client.jetstream().views.os(`${prefix}_replay_${name}`);
  await (await bucket('traces')).putBlob({ name: 't.jsonl' }, Buffer.from(TRACE));
  await eventually(async () =>
    expect((await ask('submit', { traces: ['other'] })).error.message).toContain('no object named'),
  );
  expect((await ask('submit', { traces: ['t.jsonl'], settings: { backend: 'x' } })).error.code).toBe('invalid_request');

  const { job_id, status } = await ask('submit', { traces: ['t.jsonl'], settings: { workers: 3 } });
  expect([job_id, status]).toEqual([localRuns[1].job_id, 'queued']);
  const result_digest = digests(localRuns)[1];
  await eventually(async () =>
    expect(await ask('status', { job_id })).toMatchObject({ status: 'completed', result_digest }),
  );
  const stored = JSON.parse(Buffer.from(await (await bucket('results')).getBlob(job_id)).toString());
  expect(stored.report.result_digest).toBe(result_digest);
});

it('says so when the trace does not fit in JetStream', async () => {
  const config = sandbox.file('nats.conf', `jetstream { store_dir: "${sandbox.dir()}", max_file_store: 1MB }`);
  const small = await startNats(sandbox, { jetStream: false, args: ['-c', config] });
  const { status, stderr } = await runTurnout([
    'sweep',
    sandbox.file('t.jsonl', TRACE.padEnd(8e6)),
    '--nats',
    small.url,
  ]);
  expect([status, stderr]).toEqual([1, expect.stringMatching(/^turnout: cannot store .*t.jsonl in NATS: .*resource/)]);
});

it('fails a job whose result does not fit in JetStream', async () => {
  const config = sandbox.file('nats.conf', `jetstream { store_dir: "${sandbox.dir()}", max_file_store: 1MB }`);
  const small = await startNats(sandbox, { jetStream: false, args: ['-c', config] });
  await startWorker('', small.url);
  const rows = sandbox.file('t.jsonl', '{"hash_ids":[1],"output_length":1}\n'.repeat(6000));
  const flags = ['--nats', small.url, '--bus-prefix', prefix, '--capture-per-request', '--output-dir', sandbox.dir()];
  const { status, stderr } = await runTurnout(['sweep', rows, ...flags]);
  expect([status, stderr]).toEqual([
    1,
    expect.stringMatching(/the first: cannot store the result in NATS: .*resource/),
  ]);
});
