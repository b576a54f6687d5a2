import { startSimEngine } from '@turnout/sim-engine';
import { configFile, runTurnout, startNats, startService, TURNOUT_BIN, useSandbox } from '@turnout/test-support';
import { inspectTrace, loadTrace, synthesizeLines } from '@turnout/traces';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';

const sandbox = useSandbox();
const FAST = ['--output-scale', 0.005, '--max-gap-secs', 0.01];
const synthetic = () =>
  sandbox.file('agents.jsonl', [...synthesizeLines({ plays: 4, turns: 5, maxContextTokens: 16_000 })].join(''));

async function engineUrl(options = {}) {
  const engine = await startSimEngine({ port: 0, model: 'm', speedup: 100, ...options });
  sandbox.defer(() => engine.close());
  return engine.url;
}

async function json(...args) {
  const { status, stdout, stderr } = await runTurnout([...args, '--format', 'json']);
  if (status !== 0) throw new Error(stderr);
  return JSON.parse(stdout);
}

test('replay workers drive a gateway, and a recorder on the bus gets the trace back from two replicas', async () => {
  const [trace, output, nats] = [synthetic(), join(sandbox.dir(), 'recorded.jsonl'), await startNats(sandbox)];
  const flags = ['--nats', nats.url, '--capture-key', 'a-secret-of-some-length', '--worker-urls', await engineUrl()];
  const recorder = sandbox.spawn(process.execPath, [
    TURNOUT_BIN,
    'trace',
    'record',
    '--nats',
    nats.url,
    '--output',
    output,
  ]);
  const [gateway, replica] = await Promise.all([
    startService(sandbox, 'serve', [...flags, '--replay-slots', 0]),
    startService(sandbox, 'ingress', flags),
  ]);
  await startService(sandbox, 'replay-worker', [
    '--nats',
    nats.url,
    '--replay-slots',
    2,
    '--replay-targets',
    gateway.url,
  ]);
  await Promise.all([gateway.ready(), replica.ready(), recorder.waitForOutput(/recording to/)]);

  const spread = ['replay', trace, ...FAST, '--nats', nats.url, '--target'];
  const report = await json(...spread, gateway.url, '--start-delay-secs', 10);
  const source = inspectTrace(await loadTrace([trace]));
  expect(report).toMatchObject({ completed_requests: source.requests, completed_trajectories: 4, live: { shards: 2 } });
  expect(Math.abs(report.prefix_cache_reused_ratio - source.ideal_reuse_ratio)).toBeLessThan(0.03);
  const [shard] = (await (await gateway.get('/console/api/replays')).json()).jobs;
  const { tables } = await (await gateway.get(`/console/api/replays/${shard.job_id}`)).json();
  expect(tables[0].rows).toEqual([['Requests', expect.stringMatching(/^([1-9]\d*) of \1 completed$/)]]);
  expect(await runTurnout([...spread, replica.url])).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('--replay-targets'),
  });

  const messages = [{ role: 'user', content: 'confidential' }];
  await (await gateway.chat({ messages })).text();
  await (
    await replica.chat({ messages: [...messages, { role: 'assistant', content: 'a' }, { role: 'user', content: 'b' }] })
  ).text();
  await Promise.all([gateway, replica].map(({ program }) => program.stop('SIGTERM')));
  expect(await recorder.stop('SIGINT')).toBe(0);
  const graph = await loadTrace([output]);
  const recorded = inspectTrace(graph);
  expect(recorded).toMatchObject({ requests: source.requests + 2, plays: 5, sessions: source.sessions + 1 });
  expect(Math.abs(recorded.ideal_reuse_ratio - source.ideal_reuse_ratio)).toBeLessThan(0.02);
  expect(graph.requests.at(-1).dependencies).toMatchObject([{ request: graph.requests.length - 2 }]);
  expect(readFileSync(output, 'utf8')).not.toContain('confidential');
});

test("serve records Claude Code's subagents and a workflow across its pause, under a key of its own", async () => {
  const roles = [{ name: 'author', models: ['m'], prompt: 'Draft.' }];
  const config = configFile(sandbox, {
    worker_urls: [await engineUrl()],
    workflows: { review: { mode: 'static', roles, final: { model: 'm' } } },
  });
  const record = async (send) => {
    const output = join(sandbox.dir(), 'recorded.jsonl');
    const gateway = await (await startService(sandbox, 'serve', ['--config', config, '--record', output])).ready();
    await send(async (fields, headers = {}) => (await gateway.chat(fields, { headers })).json());
    await gateway.program.stop('SIGINT');
    return loadTrace([output]);
  };
  const [graph, other] = await Promise.all([
    record(async (chat) => {
      const root = { 'x-claude-code-session-id': 's' };
      for (const headers of [root, { ...root, 'x-claude-code-agent-id': 'a' }, root]) await chat({}, headers);
      const tools = [{ type: 'function', function: { name: 'look', parameters: { type: 'object' } } }];
      const messages = [{ role: 'user', content: 'Review this' }];
      const { message } = (await chat({ model: 'review', tools, messages })).choices[0];
      const result = { role: 'tool', tool_call_id: message.tool_calls[0].id, content: 'seen' };
      await chat({ model: 'review', tools, messages: [...messages, message, result] });
    }),
    record((chat) => chat({})),
  ]);
  const relations = graph.requests.map(({ dependencies }) => dependencies.map(({ relation }) => relation).join());
  expect(relations).toEqual(['', 'spawn', 'sequence,join', '', 'sequence', 'sequence']);
  expect(other.blockHashes[0]).not.toBe(graph.blockHashes[0]);
});

test('a calibrated simulation is compared with a live run, and a wrong one gets no label', async () => {
  const [url, trace, folder] = [await engineUrl({ speedup: 5 }), synthetic(), sandbox.dir()];
  const [timing, live, simulated] = ['timing.json', 'live', 'simulated'].map((name) => join(folder, name));
  const calibration = await json('calibrate', url, '--output', timing, '--repeats', 1);
  expect(calibration).toMatchObject({ chars_per_token: 4, profile: { fit_error: { first_token: { points: 19 } } } });
  await json('replay', trace, '--target', url, ...FAST, '--output-dir', live);
  await json('replay', trace, '--timing', timing, '--output-dir', simulated);
  const { status, stdout, stderr } = await runTurnout(['compare', simulated, live]);
  expect([status, stdout, stderr]).toEqual([
    1,
    expect.stringContaining('functional_only'),
    expect.stringContaining('token totals differ'),
  ]);
});

test('a target that refuses, and flags out of place, are told plainly', async () => {
  const [url, trace] = [await engineUrl({ context_length: 16 }), synthetic()];
  const run = (...flags) => runTurnout(['replay', trace, ...flags]);
  expect(await run('--target', url, ...FAST)).toMatchObject({ status: 1, stderr: expect.stringContaining('HTTP 400') });
  expect(await run('--target', url, '--policy', 'random')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('--policy'),
  });
  expect(await run('--length-scale', 0.5)).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('needs --target'),
  });
});

test("the gateway's limits act in replay and sweep, and the winner is valid config", async () => {
  const config = configFile(sandbox, { miss_weight: 5, limits: [{ per: 'worker', max_concurrent: 1, queue_size: 0 }] });
  const common = [synthetic(), '--config', config, '--workers', 2];
  const report = await json('replay', ...common);
  expect(report.rejected_requests).toBeGreaterThan(0);
  const sweep = ['sweep', ...common, '--policy', 'least_wait,random', '--data-dir', sandbox.dir(), '--threads', 1];
  const { runs, winner } = await json(...sweep);
  expect(runs[0].report.result_digest).toBe(report.result_digest);
  expect(winner.config).toEqual({ policy: runs[winner.run].settings.policy, miss_weight: 5 });
  const { stdout } = await runTurnout(sweep);
  const snippet = sandbox.file('turnout.yaml', stdout.slice(stdout.indexOf('\n# ')));
  expect(await runTurnout(['config', 'check', snippet])).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/miss_weight"?: 5/),
  });
});
