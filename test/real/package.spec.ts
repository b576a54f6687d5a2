// The package as users install it. Both ways take the committed tree, so neither touches this checkout's dist/.
import { REPOSITORY_ROOT, startScriptedEngine, startService, useSandbox } from '@turnout/test-support';
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';

const INSTALL_TIMEOUT_MS = 600_000;
const sandbox = useSandbox();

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

it.each([
  ['npm pack', packedTarball],
  ['a git URL', gitUrl],
])(
  'answers a chat request when installed from %s',
  async (_source, locate) => {
    const project = sandbox.dir();
    await run(project, 'npm', 'install', '--engine-strict', '--prefer-offline', '--prefix', project, await locate());
    const engine = await startScriptedEngine(sandbox);
    const bin = join(project, 'node_modules/.bin/turnout');
    const gateway = await startService(sandbox, 'serve', ['--worker-urls', engine.url], { bin, cwd: project });
    const reply = await (await gateway.ready()).chat();
    expect((await reply.json()).choices[0].message.content).toBe('Hello');
  },
  INSTALL_TIMEOUT_MS,
);
