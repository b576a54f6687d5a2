import { Sandbox } from '../../support';

/** Runs a benchmark, and ends its processes however it stops. */
export function runBenchmark(benchmark: (sandbox: Sandbox) => Promise<void>): void {
  const sandbox = new Sandbox();
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => sandbox.close().then(() => process.exit(1)));
  benchmark(sandbox)
    .catch((error) => {
      console.error(error);
      process.exitCode = 1;
    })
    .finally(() => sandbox.close());
}
