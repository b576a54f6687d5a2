import {
  answerAsAgent,
  collectEvents,
  configFile,
  eventually,
  expectOneResumeOf20,
  holdNextCall,
  okJson,
  QUESTION,
  pauseOn,
  refusalOf,
  resumeOf,
  REVIEW,
  runTurnout,
  type Service,
  startRedis,
  startScriptedEngine,
  startService,
  startWorkflowGateway,
  useSandbox,
  WEATHER_TOOL,
  type WorkflowGateway,
} from '@turnout/test-support';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';

const workflows = { review: REVIEW };

describe('workflow-state on NATS', () => {
  const sandbox = useSandbox('suite');
  let gateway: WorkflowGateway, ingresses: Service[], state: Service;
  beforeAll(async () => {
    gateway = await startWorkflowGateway(sandbox, {
      workflows: { ...workflows, brief: { ...REVIEW, max_lifetime_secs: 4 } },
    });
    ingresses = [gateway.ingress, await gateway.startIngress()];
  });
  beforeEach(() => gateway.resetEngine());
  afterEach(() => state.program.stop('SIGTERM'));

  async function expectSecondReplicaRefused(...flags: string[]) {
    const own = ['--prometheus-port', 0, '--data-dir', sandbox.dir(), ...flags];
    const { status, stderr } = await runTurnout(['workflow-state', ...gateway.args, ...own]);
    expect([status, stderr]).toEqual([2, expect.stringContaining('Give every replica the same --redis')]);
  }

  it('with the memory store, answers 20 identical resumes once, and refuses a second replica', async () => {
    state = await gateway.startState('--workflow-state-backend', 'memory');
    await expectSecondReplicaRefused('--workflow-state-backend', 'memory');
    await expectOneResumeOf20(gateway, ingresses);
  });

  it('with the file store, answers 20 identical resumes once, and survives kill -9', async () => {
    const flags = ['--data-dir', sandbox.dir()];
    state = await gateway.startState(...flags);
    await expectOneResumeOf20(gateway, ingresses);
    const resume = resumeOf(await pauseOn(ingresses[0]));
    await state.program.stop('SIGKILL');
    state = await gateway.startState(...flags);
    await okJson(ingresses[1].chat(resume));
  });

  it('with Redis, expires a pause, holds its budget under load, and refuses a replica on another database', async () => {
    const [redis, events] = [
      await startRedis(sandbox),
      await collectEvents(sandbox, gateway.nats, 'turnout.events.workflow.expired'),
    ];
    state = await gateway.startState('--redis', redis.url, '--workflow-state-max-total-bytes', 16_000);
    const [ingress] = ingresses;
    const brief = await pauseOn(ingress, { model: 'brief' });
    await expectSecondReplicaRefused('--redis', `${redis.url}/1`);
    await eventually(() => expect(events.map(({ data }) => data.run_id)).toEqual([brief.flow.run_id]));
    expect(await refusalOf(ingress.chat(resumeOf(brief)))).toBe('404 workflow_not_found');

    const replies = await Promise.all(Array.from({ length: 40 }, (_, n) => ingresses[n % 2].chat({ model: 'review' })));
    const { data, store } = await okJson(ingress.get('/workflows/paused'));
    // Seven eighths of the budget, with 1,000 bytes of headroom between one pause and the next.
    const fitting = Math.floor(15_000 / (data[0].bytes + 1000));
    expect(store).toEqual({ pauses: fitting, replies: 0, bytes: fitting * data[0].bytes });
    const refusals = replies.filter(({ ok }) => !ok).map(({ headers }) => headers.get('x-turnout-error'));
    expect(refusals).toEqual(Array(40 - fitting).fill('workflow_store_full'));
    for (const reply of replies.filter(({ ok }) => ok)) await okJson(ingress.chat(resumeOf(await reply.json())));
  });
});

describe('turnout config check', () => {
  const sandbox = useSandbox();

  it('warns of a Redis store without a Redis', async () => {
    const file = configFile(sandbox, { workflow_state: { backend: 'redis' } });
    const check = (TURNOUT_REDIS: string) => runTurnout(['config', 'check', file], { env: { TURNOUT_REDIS } });
    expect(await check('')).toMatchObject({ status: 0, stderr: expect.stringContaining('--redis or TURNOUT_REDIS') });
    expect(await check('redis://127.0.0.1:1')).toMatchObject({ status: 0, stderr: '' });
  });
});

describe('turnout serve', () => {
  const sandbox = useSandbox();

  it('resumes a pause whose name an alias has taken, and lets a client turn to another model', async () => {
    const engine = await startScriptedEngine(sandbox, { models: ['caller', 'writer'] });
    engine.onPost = answerAsAgent;
    const workflow_state = { backend: 'memory' };
    const config = configFile(sandbox, { workflow_state, workflows, model_aliases: { smart: 'review' } });
    const serve = await (
      await startService(sandbox, 'serve', ['--config', config, '--worker-urls', engine.url])
    ).ready();
    const pauses = [await pauseOn(serve), await pauseOn(serve, { model: 'smart' })];
    writeFileSync(config, stringify({ workflow_state, model_aliases: { '*': 'writer' } }));
    await serve.program.waitForOutput(/config reloaded/);

    const runOf = async (request) => (await okJson(serve.chat(request))).flow?.run_id;
    for (const pause of pauses) {
      const resume = resumeOf(pause);
      expect(await runOf({ ...resume, model: 'other' })).toBeUndefined();
      expect(await runOf({ ...resume, model: 'other', n: 2 })).toBeUndefined();
      expect([await runOf(resume), await runOf(resume)]).toEqual([pause.flow.run_id, pause.flow.run_id]);
    }
  });

  it("holds a resume to the tenant's right to its pause's workflow, whatever name it is sent under", async () => {
    const engine = await startScriptedEngine(sandbox, { models: ['caller', 'writer'] });
    engine.onPost = answerAsAgent;
    const twoRounds = { ...REVIEW, final: { model: 'caller' } };
    const allowing = (...allowed_models) => ({
      workflow_state: { backend: 'memory' },
      workflows: { review: twoRounds, other: twoRounds },
      model_aliases: { smart: 'review' },
      tenants: [{ id: 't', api_key: 'key', allowed_models }],
    });
    const config = configFile(sandbox, allowing('*'));
    const serve = await (
      await startService(sandbox, 'serve', ['--config', config, '--worker-urls', engine.url])
    ).ready();
    const chat = (body) => serve.chat(body, { headers: { authorization: 'Bearer key' } });
    const resumeUnder = async (model) =>
      resumeOf(await okJson(chat({ model, tools: [WEATHER_TOOL], messages: [QUESTION] })));
    const [direct, aliased] = [await resumeUnder('review'), await resumeUnder('smart')];
    const afterRoundUnder = async (model, resume) =>
      resumeOf(await okJson(chat({ ...resume, model })), 'rainy', resume.messages);
    const laterDirect = await afterRoundUnder('other', await resumeUnder('review'));
    const laterAliased = await afterRoundUnder('review', await resumeUnder('smart'));
    writeFileSync(config, stringify(allowing('other', 'smart')));
    await serve.program.waitForOutput(/config reloaded/);

    for (const resume of [direct, laterDirect]) {
      for (const model of ['review', 'other', 'smart']) expect((await chat({ ...resume, model })).status).toBe(403);
    }
    for (const resume of [aliased, laterAliased]) expect((await chat({ ...resume, model: 'smart' })).status).toBe(200);
  });

  it('makes no store until a workflow is configured, and keeps a pause through reloads and a restart', async () => {
    const engine = await startScriptedEngine(sandbox, { models: ['caller', 'writer'] });
    const [config, dataDir] = [configFile(sandbox, { workflows: {} }), sandbox.dir()];
    const flags = ['--config', config, '--data-dir', dataDir, '--worker-urls', engine.url];
    let serve = await (await startService(sandbox, 'serve', flags)).ready();
    const isListed = async () => (await serve.get('/v1/models/review')).ok;
    expect((await okJson(serve.get('/workflows/paused'))).total).toBe(0);
    expect(existsSync(join(dataDir, 'workflows'))).toBe(false);

    writeFileSync(config, stringify({ workflows }));
    await eventually(async () => expect(await isListed()).toBe(true));
    writeFileSync(config, stringify({ workflows: { review: { ...REVIEW, max_steps: 1 } } }));
    await serve.program.waitForOutput(/max_steps is 1.*config refused/);

    // This run starts under the old config and pauses after its workflow is gone.
    const firstCall = holdNextCall(engine);
    const pausing = pauseOn(serve);
    await firstCall;
    const later = resumeOf(await pauseOn(serve));
    writeFileSync(config, stringify({ workflows: {} }));
    serve.program.signal('SIGHUP');
    await eventually(async () => expect(await isListed()).toBe(false));
    answerAsAgent(await firstCall);
    const resume = resumeOf(await pausing);

    // This resume is under way at SIGTERM, and is settled before the store closes.
    const resumedCall = holdNextCall(engine);
    const resuming = okJson(serve.chat(resume));
    await resumedCall;
    serve.program.signal('SIGTERM');
    await serve.program.waitForOutput(/draining/);
    answerAsAgent(await resumedCall);
    const answer = await resuming;
    expect(await serve.program.exited).toBe(0);

    serve = await (await startService(sandbox, 'serve', flags)).ready();
    expect(await okJson(serve.chat(resume))).toEqual(answer);
    expect((await okJson(serve.chat(later))).choices[0].finish_reason).toBe('stop');
    expect(await refusalOf(serve.chat({ model: 'review' }))).toBe('404 model_not_found');
  });
});
