import { eventually, freePort, runTurnout, TURNOUT_BIN, useSandbox } from '@turnout/test-support';

const sandbox = useSandbox();
const turnout = (...args) => sandbox.spawn(process.execPath, [TURNOUT_BIN, ...args]);
const getJson = async (url) => (await fetch(url)).json();

async function serveDemo(dataDir, ...flags) {
  const port = await freePort();
  const gateway = turnout('serve', '--demo', '--port', port, '--prometheus-port', 0, '--data-dir', dataDir, ...flags);
  const workers = (count) =>
    eventually(async () => {
      const { workers } = await getJson(`http://127.0.0.1:${port}/workers`);
      expect(workers.map(({ status }) => status)).toEqual(Array(count).fill('ready'));
      return workers;
    });
  return { gateway, workers };
}

it('demonstrates on two simulated engines, and forgets them once given a worker', async () => {
  const dataDir = sandbox.dir();
  const demo = await serveDemo(dataDir);
  const [, url, body] = await demo.gateway.waitForOutput(/2 simulated engines[^]*curl -i (\S+)[^]*-d '(.*)'/);
  await demo.workers(2);
  const send = async () => {
    const reply = await fetch(url, { method: 'POST', headers: { 'content-type': 'application/json' }, body });
    return [reply.headers.get('x-turnout-worker'), (await reply.json()).usage.prompt_tokens_details.cached_tokens];
  };
  const [worker, cached] = await send();
  expect([cached, await send()]).toEqual([0, [worker, 16]]);
  expect(await demo.gateway.stop('SIGTERM')).toBe(0);

  const engine = turnout('sim-engine', '--port', 0, '--model', 'mine');
  const [engineUrl] = await engine.waitForOutput(/http:\S+/);
  const given = await serveDemo(dataDir, '--worker-urls', engineUrl);
  await eventually(async () => expect(await given.workers(1)).toMatchObject([{ url: engineUrl, model_id: 'mine' }]));
  expect(given.gateway.output).not.toContain('simulated');
  expect(await engine.stop('SIGTERM')).toBe(0);
});

it.each([
  [['--backend', 'trtllm'], 'trtllm'],
  [['--blocks', 'many'], 'blocks'],
])('sim-engine refuses %j', async (flags, cause) => {
  expect(await runTurnout(['sim-engine', ...flags])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining(cause),
  });
});
