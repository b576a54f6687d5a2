// The package as users install it. Both ways take the committed tree, so neither touches this checkout's dist/.
import { REPOSITORY_ROOT, startScriptedEngine, startService, useSandbox } from '@turnout/test-support';
import { existsSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

const INSTALL_TIMEOUT_MS = 600_000;
const sandbox = useSandbox('suite');

async function run(cwd, command, ...args) {
  const program = sandbox.spawn(command, args, { cwd });
  if ((await program.exited) !== 0) throw new Error(program.output);
  return program.stdout.trim();
}

async function packedTarball() {
  const clone = sandbox.dir();
  await run(clone, 'git', 'clone', '-q', REPOSITORY_ROOT, '.');
  symlinkSync(join(REPOSITORY_ROOT, 'node_modules'), join(clone, 'node_modules'));
  return join(clone, (await run(clone, 'npm', 'pack', '--silent')).split('\n').at(-1));
}

const gitUrl = async () => `git+file://${REPOSITORY_ROOT}#${await run(REPOSITORY_ROOT, 'git', 'rev-parse', 'HEAD')}`;

describe.each([
  ['npm pack', packedTarball],
  ['a git URL', gitUrl],
])('installed from %s', (_source, locate) => {
  let project: string;
  let bin: string;

  beforeAll(async () => {
    project = sandbox.dir();
    bin = join(project, 'node_modules/.bin/turnout');
    await run(project, 'npm', 'install', '--engine-strict', '--prefer-offline', '--prefix', project, await locate());
  }, INSTALL_TIMEOUT_MS);

  it('answers a chat request', async () => {
    const engine = await startScriptedEngine(sandbox);
    const gateway = await startService(sandbox, 'serve', ['--worker-urls', engine.url], { bin, cwd: project });
    const reply = await (await gateway.ready()).chat();
    expect((await reply.json()).choices[0].message.content).toBe('Hello');
  });

  it('has the files that its exports name', () => {
    const installed = join(project, 'node_modules/turnout');
    const { exports } = JSON.parse(readFileSync(join(installed, 'package.json'), 'utf8'));
    const files: string[] = [exports['./protocol'], exports['./replay']].flatMap(Object.values);
    expect(files.filter((file) => !existsSync(join(installed, file)))).toEqual([]);
  });

  if (locate !== packedTarball) return;

  it("gives strict TypeScript the command's own replay, through import and through require", async () => {
    const consumer = readFileSync(join(__dirname, 'package-consumer.ts'));
    for (const file of ['consumer.mts', 'consumer.cts']) writeFileSync(join(project, file), consumer);
    const tsc = join(REPOSITORY_ROOT, 'node_modules/.bin/tsc');
    await run(project, tsc, '--strict', '--module', 'node16', '--target', 'es2022', 'consumer.mts', 'consumer.cts');
    await run(project, bin, 'trace', 'synth', '--plays', 2, '--turns', 5, '--output', 'trace.jsonl');
    const report = await run(project, bin, 'replay', 'trace.jsonl', '--workers', 2, '--format', 'json');
    for (const file of ['consumer.mjs', 'consumer.cjs']) {
      expect(JSON.parse(await run(project, process.execPath, file))).toEqual({
        digest: JSON.parse(report).result_digest,
        page: expect.stringMatching(/^<!doctype html>/i),
        refusal: expect.stringContaining('policy'),
        verbs: ['completed', 'failed', 'cancelled', 'rejected'],
      });
    }
  });
});
