// What a gateway adds to a request: Turnout on each bus beside nginx, a bare Node proxy and Portkey.
import Table from 'cli-table3';
import { Command } from 'commander';
import { runScript, type Sandbox } from '../support';
import * as harness from './harness';

// Two workers, so that routing has a choice to make.
const workerFlags = (engineUrl: string) => ['--worker-urls', `${engineUrl}/a`, `${engineUrl}/b`];

const GATEWAYS = {
  nginx: harness.startNginx,
  bare: harness.startBareProxy,
  portkey: harness.startPortkey,
  'in-process': (sandbox: Sandbox, engineUrl: string) => harness.startInProcess(sandbox, workerFlags(engineUrl), 2),
  nats: (sandbox: Sandbox, engineUrl: string) => harness.startOnNats(sandbox, workerFlags(engineUrl), 2),
};

const { gateways, scenarios, secs, rounds } = new Command('npm run bench --')
  .option('--gateways <name...>', 'which to run', Object.keys(GATEWAYS))
  .option('--scenarios <name...>', 'which to run', Object.keys(harness.SCENARIOS))
  .option('--secs <n>', 'length of each run, and of the warm-up', Number, 3)
  .option('--rounds <n>', 'runs of each; the one with the median CPU counts', Number, 3)
  .parse()
  .opts();

function row(name: string, result: harness.Measurement, bare: harness.Measurement | undefined) {
  if (result.errors > 0) return [name, { colSpan: 6, content: `failed: ${result.errors} errors` }];
  const multiple = bare ? (result.cpuUsPerRequest / bare.cpuUsPerRequest).toFixed(2) : '';
  const { requestsPerSec, p50Ms, p99Ms, residentBytes, cpuUsPerRequest } = result;
  const figures = [requestsPerSec.toFixed(), p50Ms.toFixed(1), p99Ms.toFixed(1), (residentBytes / 2 ** 20).toFixed()];
  return [name, ...figures, cpuUsPerRequest.toFixed(), multiple];
}

runScript(async (sandbox) => {
  const engineUrl = await harness.startBenchEngine(sandbox);
  const targets = new Map<string, harness.Target>();
  for (const name of gateways) targets.set(name, await GATEWAYS[name](sandbox, engineUrl));

  for (const scenario of scenarios) {
    const runs = new Map<string, harness.Measurement[]>(gateways.map((name) => [name, []]));
    // Rounds alternate between the gateways, so that a drift of the machine touches them all. Round 0 warms up.
    for (let round = 0; round <= rounds; round++) {
      for (const [name, target] of targets) {
        const result = await harness.measure(target, scenario, secs);
        if (round > 0) runs.get(name).push(result);
      }
    }
    const typical = (name: string) =>
      runs.get(name)?.find(({ errors }) => errors > 0) ??
      runs.get(name)?.sort((a, b) => a.cpuUsPerRequest - b.cpuUsPerRequest)[rounds >> 1];
    const head = [harness.SCENARIOS[scenario], 'requests/s', 'p50 ms', 'p99 ms', 'RSS MiB', 'CPU µs', '× bare'];
    const table = new Table({ head, style: { head: [], border: [], compact: true } });
    for (const name of gateways) table.push(row(name, typical(name), typical('bare')));
    console.log(table.toString());
  }
});
