// Replays a generated Weka corpus the size of the largest public one, with the process's memory capped.
import { Sandbox, runTurnout, TURNOUT_BIN } from '@turnout/test-support';
import assert from 'node:assert';
import { statSync } from 'node:fs';
import { join } from 'node:path';

const CAP_KIB = 2e9 / 1024;
const PRINT_PEAK = `process.on('exit', () => console.error('peak', process.resourceUsage().maxRSS))`;

async function main(sandbox: Sandbox) {
  const dir = sandbox.dir();
  const corpus = join(dir, 'corpus.jsonl');
  await runTurnout(['trace', 'synth', '--plays', 393, '--turns', 78, '--output', corpus]);
  const startedAtMs = performance.now();
  // The data limit covers the heap and all buffers. Unlike a limit on address space, it lets V8 reserve ranges.
  const replay = sandbox.spawn('sh', [
    ...['-c', `ulimit -d ${CAP_KIB} && exec "$@"`, 'sh'],
    ...[process.execPath, '--require', sandbox.file('peak.cjs', PRINT_PEAK), TURNOUT_BIN, 'replay', corpus],
    ...['--workers', 64, '--output-dir', join(dir, 'out'), '--capture-per-request', '--format', 'json'],
    ...process.argv.slice(2),
  ]);
  assert.equal(await replay.exited, 0, replay.stderr);
  const report = JSON.parse(replay.stdout);
  assert.equal(report.completed_requests, report.num_requests);
  console.table({
    'corpus, MB': Math.round(statSync(corpus).size / 1e6),
    requests: report.num_requests,
    'whole command, s': Math.round((performance.now() - startedAtMs) / 1000),
    'of that simulating, s': Math.round(report.wall_time_ms / 1000),
    'peak resident memory, MB': Math.round((Number(/peak (\d+)/.exec(replay.stderr)[1]) * 1024) / 1e6),
  });
}

const sandbox = new Sandbox();
void main(sandbox).finally(() => sandbox.close());
