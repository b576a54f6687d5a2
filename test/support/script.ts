import { Sandbox } from './sandbox';

/** Runs a benchmark or a harness, and ends its processes however it stops. It fails by throwing or returning false. */
export function runScript(main: (sandbox: Sandbox) => Promise<boolean | void>): void {
  const sandbox = new Sandbox();
  let closing: Promise<void>;
  const exit = (passed: boolean | void) =>
    (closing ??= sandbox.close().then(() => process.exit(Number(passed === false))));
  const fail = (cause: unknown) => closing ?? (console.error(cause), exit(false));
  process.on('SIGINT', fail).on('SIGTERM', fail).on('uncaughtException', fail);
  main(sandbox).then(exit, fail);
}
