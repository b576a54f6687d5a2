import { runTurnout, sleep } from '@turnout/test-support';
import { synthesizeLines } from '@turnout/traces';
import type { Installation } from '../installation';

const GRID = ['--policy', 'least_wait,round_robin', '--workers', '1,2,3', '--format', 'json'];
const digestsOf = (stdout: string): string[] => JSON.parse(stdout).runs.map(({ report }) => report.result_digest);

/** One sweep, run on the replay workers again and again, and once on local threads to compare with. */
export class Sweeps {
  /** How often one ended with an error. */
  reruns = 0;

  private constructor(
    private readonly installation: Installation,
    private readonly trace: string,
    private readonly digests: string[],
  ) {}

  static async prepare(installation: Installation): Promise<Sweeps> {
    const { sandbox } = installation;
    const trace = sandbox.file(
      'trace.jsonl',
      [...synthesizeLines({ plays: 6, turns: 15, maxContextTokens: 16_000 })].join(''),
    );
    const { status, stdout, stderr } = await runTurnout([
      'sweep',
      trace,
      ...GRID,
      '--threads',
      1,
      '--data-dir',
      sandbox.dir(),
    ]);
    if (status !== 0) throw new Error(stderr);
    return new Sweeps(installation, trace, digestsOf(stdout));
  }

  /** Sweep results are unchanged. A sweep that ends with an error is run again, as the error advises. */
  async check(giveUp: AbortSignal): Promise<string[]> {
    const { sandbox, natsUrls, options } = this.installation;
    let lastWords = '';
    while (!giveUp.aborted) {
      const args = [options.bin, 'sweep', this.trace, ...GRID, '--rerun', '--nats', natsUrls];
      const sweep = sandbox.spawn(process.execPath, args);
      const stop = () => sweep.signal('SIGKILL');
      giveUp.addEventListener('abort', stop);
      const status = await sweep.exited;
      giveUp.removeEventListener('abort', stop);
      if (status === 0) {
        const digests = digestsOf(sweep.stdout);
        return this.digests.flatMap((right, at) =>
          digests[at] === right ? [] : `run ${at} gave ${digests[at]}, not ${right}`,
        );
      }
      this.reruns++;
      lastWords += sweep.stderr.slice(-300);
      await sleep(1000);
    }
    return [`the sweep never finished: ${lastWords.slice(-1500)}`];
  }
}
