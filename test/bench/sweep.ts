// One 16-job sweep by four routes, each from an empty result store: the digests must agree, and two workers must pay.
import { runTurnout, Sandbox, sleep, startNats, TURNOUT_BIN } from '@turnout/test-support';
import assert from 'node:assert';
import { join } from 'node:path';

/** Sets the length of a job, which decides how much the fixed cost of starting and warming up weighs. */
const COPIES = process.argv[2] ?? 28;
const GRID = ['--policy', 'least_wait,cache_aware,lmetric,round_robin', '--workers', '8,12,16,24', '--copies', COPIES];
const TARGET_RATIO = 0.65;

async function sweep(trace: string, where: string[]) {
  const startedAtMs = performance.now();
  const { status, stdout, stderr } = await runTurnout(['sweep', trace, ...GRID, ...where, '--format', 'json']);
  assert.equal(status, 0, stderr);
  const digests = JSON.parse(stdout).runs.map((run) => run.report.result_digest);
  return { digests, secs: (performance.now() - startedAtMs) / 1000 };
}

async function sweepOnWorkers(sandbox: Sandbox, trace: string, count: number, { killOne = false } = {}) {
  const nats = await startNats(sandbox);
  const command = [TURNOUT_BIN, 'replay-worker', '--nats', nats.url, '--prometheus-port', 0];
  const workers = Array.from({ length: count }, () =>
    sandbox.spawn(process.execPath, command, { env: { TMPDIR: sandbox.dir() } }),
  );
  await Promise.all(workers.map((worker) => worker.waitForOutput(/taking replay jobs/)));
  const running = sweep(trace, ['--nats', nats.url]);
  if (killOne) {
    await workers[0].waitForOutput(/(started a replay job[^]*?){6}/);
    await sleep(100);
    await workers[0].stop('SIGKILL');
  }
  const result = await running;
  if (killOne) assert.match(workers[1].output, /"attempt":2/, 'the worker was killed between jobs');
  await Promise.all([...workers, nats].map((program) => program.stop()));
  return result;
}

async function main(sandbox: Sandbox) {
  const trace = join(sandbox.dir(), 'agents.jsonl');
  await runTurnout(['trace', 'synth', '--output', trace]);
  const routes = {
    'one worker': await sweepOnWorkers(sandbox, trace, 1),
    'two workers': await sweepOnWorkers(sandbox, trace, 2),
    'two workers, one killed': await sweepOnWorkers(sandbox, trace, 2, { killOne: true }),
    'local threads': await sweep(trace, ['--data-dir', sandbox.dir()]),
  };
  const one = routes['one worker'];
  for (const [route, { digests, secs }] of Object.entries(routes)) {
    assert.deepEqual(digests, one.digests, route);
    console.log(`${route}: ${secs.toFixed(1)} s, ${(secs / one.secs).toFixed(2)} of one worker's time`);
  }
  console.log(`all ${one.digests.length} result digests agree; the target for two workers is ${TARGET_RATIO}`);
  if (routes['two workers'].secs / one.secs > TARGET_RATIO) process.exitCode = 1;
}

const sandbox = new Sandbox();
void main(sandbox).finally(() => sandbox.close());
