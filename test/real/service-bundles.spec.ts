// Each service built alone, as `nx build NAME` does it.
import { synthesizeLines } from '@turnout/traces';
import {
  answerAsAgent,
  configFile,
  freePort,
  okJson,
  pauseOn,
  REPOSITORY_ROOT,
  resumeOf,
  REVIEW,
  runTurnout,
  startNats,
  startScriptedEngine,
  startService,
  useSandbox,
} from '@turnout/test-support';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { SERVICES } from '../support/replicas';

const sandbox = useSandbox();
const built = (service, file = 'dist/turnout.js') => join(REPOSITORY_ROOT, 'build', service, file);

async function node(...args) {
  const program = sandbox.spawn(process.execPath, args, { cwd: REPOSITORY_ROOT });
  return { status: await program.exited, output: program.output };
}

beforeAll(async () => {
  const nx = join(REPOSITORY_ROOT, 'node_modules/.bin/nx');
  expect(await node(nx, 'run-many', '--target', 'build', '--projects', SERVICES.join())).toMatchObject({ status: 0 });
}, 300_000);

it.each(SERVICES)('%s holds the code of no other app', (service) => {
  // esbuild heads each module with its path.
  const apps = [...readFileSync(built(service), 'utf8').matchAll(/^\/\/ apps\/([^/]+)\//gm)].map(([, app]) => app);
  expect(new Set(apps)).toEqual(new Set([service]));
  const { dependencies } = JSON.parse(readFileSync(built(service, 'package.json'), 'utf8'));
  expect('@kubernetes/client-node' in dependencies).toBe(service === 'discovery');
});

it("takes the command's flags, with or without the service's name, and runs no other service", async () => {
  const { stdout } = await runTurnout(['discovery', '--help']);
  expect(stdout).toContain('--selector');
  expect(await node(built('discovery'), '--help')).toEqual({ status: 0, output: stdout });
  expect(await node(built('discovery'), 'discovery', '--help')).toEqual({ status: 0, output: stdout });
  expect(await node(built('discovery'), 'ingress')).toEqual({
    status: 2,
    output: expect.stringContaining('too many arguments'),
  });
});

it('the five serve a workflow, the console, and a sweep from the whole command', async () => {
  const nats = await startNats(sandbox);
  const engine = await startScriptedEngine(sandbox, { models: ['caller', 'writer'] });
  engine.onPost = answerAsAgent;
  const config = configFile(sandbox, { nats: nats.url, worker_urls: [engine.url], workflows: { review: REVIEW } });
  const services = await Promise.all(
    SERVICES.map((name) => startService(sandbox, name, ['--config', config], { bin: built(name) })),
  );
  const ingress = await services[SERVICES.indexOf('ingress')].ready();
  const { choices } = await okJson(ingress.chat(resumeOf(await pauseOn(ingress))));
  expect(choices[0].message.content).toBe('writer has spoken');
  expect((await ingress.get('/console')).status).toBe(200);

  // A worker takes only the jobs of its own build, so both builds must make the same thread.
  const trace = sandbox.file('t.jsonl', [...synthesizeLines({ plays: 1, turns: 3, maxContextTokens: 8000 })].join(''));
  const sweep = await runTurnout(['sweep', trace, '--nats', nats.url, '--format', 'json']);
  expect(JSON.parse(sweep.stdout).runs[0].report.result_digest).toEqual(expect.any(String));
});

it("exits by itself on a SIGTERM during start-up, as a container's first process must", async () => {
  const flags = ['--nats', `nats://127.0.0.1:${await freePort()}`, '--nats-startup-timeout-secs', 600];
  const program = sandbox.spawn(process.execPath, [built('discovery'), ...flags, '--prometheus-port', 0]);
  await program.waitForOutput(/serving metrics/);
  expect(await program.stop('SIGTERM')).toBe(1);
});
