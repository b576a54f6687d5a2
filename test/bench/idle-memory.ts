// The resident memory of each service that has started and has nothing to do.
import Table from 'cli-table3';
import { Command } from 'commander';
import { runScript, type Sandbox, sleep } from '../support';
import { startPairs } from '../support/replicas';
import * as harness from './harness';

const { secs } = new Command('npm run bench:idle --')
  .option('--secs <n>', 'how long to stand idle', Number, 30)
  .parse()
  .opts();

async function measure(sandbox: Sandbox): Promise<void> {
  const { nats, pairs } = await startPairs(sandbox);
  await sleep(secs * 1000);
  const table = new Table({ head: ['process', 'RSS of each, MiB'], style: { head: [], border: [] } });
  for (const [name, replicas] of Object.entries({ ...pairs, 'nats-server': [nats] })) {
    table.push([
      name,
      replicas.map(({ program }) => Math.round(harness.residentBytes([program.pid]) / 2 ** 20)).join(', '),
    ]);
  }
  console.log(table.toString());
}

runScript(measure);
