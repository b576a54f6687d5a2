import { SERVICE_NAMES } from '@turnout/protocol';
import {
  answerAsAgent,
  answerChat,
  chatChunk,
  configFile,
  eventually,
  holdNextCall,
  okJson,
  pauseOn,
  replyJson,
  REPOSITORY_ROOT,
  REVIEW,
  type Service,
  startEvents,
  startNats,
  startRedis,
  startScriptedEngine,
  startService,
  useSandbox,
} from '@turnout/test-support';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { SMALL_TRACE, STALL_HALF_WAY, submitReplay } from '../../support/replay-jobs';
import { ALERTS_FILE, expectResults, promtool, type Sample, samplesOf, scrape } from './prometheus';

const TRACE_ID = 'ab'.repeat(16);
const ACME = { headers: { 'x-api-key': 'acme-key', traceparent: `00-${TRACE_ID}-${'cd'.repeat(8)}-01` } };
const ADMIN = { headers: { 'x-api-key': 'admin-key' } };
const SELECTOR = /\b((?:turnout|process|nodejs)_\w+)(\{[^}]*\})?/g;

const dashboard = JSON.parse(readFileSync(join(REPOSITORY_ROOT, 'deploy/grafana/turnout.json'), 'utf8'));
const queries = dashboard.panels
  .flatMap(({ targets = [] }) => targets)
  .map(({ expr, legendFormat }) => ({
    expr: expr.replaceAll('$__rate_interval', '5m').replaceAll('$model', '.*'),
    text: legendFormat,
  }));
const alerts = parse(readFileSync(ALERTS_FILE, 'utf8'))
  .groups.flatMap(({ rules }) => rules)
  .map(({ expr, annotations }) => ({ expr, text: annotations.summary }));
const firing = (...names: string[]) => names.map((name) => `ALERTS{alertname="Turnout${name}",alertstate="firing"}`);

const sandbox = useSandbox('suite');
const services: Record<string, Service> = {};
let nats, redis, engine, ingress: Service;

const chat = (fields = {}, options = ACME) => ingress.chat({ model: 'writer', ...fields }, options);
const finished = async (reply: Promise<Response>) => (await (await reply).text(), reply);
const settled = () => eventually(async () => expect(await ingress.metric('turnout_requests_in_flight')).toBe(0));

beforeAll(async () => {
  [nats, redis] = await Promise.all([startNats(sandbox), startRedis(sandbox)]);
  engine = await startScriptedEngine(sandbox, { models: ['caller', 'writer'] });
  const config = configFile(sandbox, {
    admin_key: 'admin-key',
    tenants: [{ id: 'acme', api_key: 'acme-key' }],
    limits: [{ per: 'tenant', max_concurrent: 10 }],
    workers: [{ url: engine.url }],
    workflows: { review: REVIEW },
    log_level: 'debug',
    health_check_interval_secs: 0.2,
    drain_settle_secs: 0,
    replay_slots: 1,
  });
  const flags = ['--config', config, '--nats', nats.url, '--redis', redis.url];
  const nodeArgs = ['--require', sandbox.file('stall.cjs', STALL_HALF_WAY)];
  await Promise.all(
    SERVICE_NAMES.map(async (name) => (services[name] = await startService(sandbox, name, flags, { nodeArgs }))),
  );
  ingress = await services.ingress.ready();
});
beforeEach(() => (engine.onPost = answerAsAgent));

it('has valid alert rules, none of which fires on an idle installation', async () => {
  await promtool(sandbox, 'check rules', ALERTS_FILE);
  await eventually(async () => expect(await ingress.metric('turnout_admission_redis_up')).toBe(1));
  const idle = await eventually(async () => {
    const samples = await samplesOf(services);
    expect(samples.filter(({ name, value }) => name === 'turnout_events_outbox' && value !== '0')).toEqual([]);
    return samples;
  });
  await expectResults(sandbox, idle, ['absent(ALERTS{alertstate="firing"})'], { traffic: false });
});

it('counts queued prefill by model, until the first token', async () => {
  const queued = () => ingress.metric('turnout_queued_prefill_tokens', 'model="writer"');
  const held = holdNextCall(engine);
  // The gauge also drains at the engine's expected speed, which for this prompt takes minutes.
  const reply = chat({ stream: true, messages: [{ role: 'user', content: 'word '.repeat(800_000) }] });
  const { response } = await held;
  expect(await queued()).toBeGreaterThan(500_000);
  await expectResults(sandbox, await samplesOf(services), firing('PrefillBacklog'));
  startEvents(response).write(chatChunk('Hel'));
  await eventually(async () => expect(await queued()).toBe(0));
  response.end(`${chatChunk('lo', 'stop')}data: [DONE]\n\n`);
  await finished(reply);
});

it('counts the replay jobs that wait or run', async () => {
  const depth = () => services['replay-worker'].metric('turnout_replay_queue_jobs');
  await eventually(async () => expect(await depth()).toBe(0));
  for (const seed of [1, 2, 3]) await submitReplay(nats, 'small', SMALL_TRACE, { seed });
  await eventually(async () => expect(await depth()).toBe(3));
});

it("logs a request's retries and its end with its ids, and without its prompt or key", async () => {
  engine.onPost = ({ response }) => replyJson(response, 503, { error: { message: 'cannot say a secret' } });
  const reply = await finished(chat({ messages: [{ role: 'user', content: 'say a secret' }] }));
  const ids = { request_id: reply.headers.get('x-request-id'), trace_id: TRACE_ID };
  await eventually(() => {
    const lines = ingress.program.stderr.match(/^\{.*\}$/gm).map((line) => JSON.parse(line));
    expect(lines).toContainEqual(expect.objectContaining({ ...ids, msg: 'retrying a request', reason: 'HTTP 503' }));
    expect(lines).toContainEqual(expect.objectContaining({ ...ids, msg: 'request failed', level: 'warn' }));
  });
  for (const { program } of Object.values(services)) expect(program.output).not.toMatch(/a secret|acme-key/);
});

it('gains no series from made-up names, nor from workers that come and go', async () => {
  const series = async () =>
    (await samplesOf(services)).filter(({ name }) => name.startsWith('turnout_')).map((s) => s.name + s.labels);
  async function round(name: string) {
    const headers = { ...ACME.headers, 'x-turnout-program': name };
    await finished(chat({}, { headers }));
    await finished(chat({ model: name }));
    await finished(chat({ model: `writer:${name}` }));
    await finished(chat({}, { headers: { ...headers, 'x-api-key': name } }));
    await finished(ingress.post(`/v1/chat/completions?${name}`, { model: name }, ACME));
    await finished(ingress.post(`/v1/${name}`, {}, ACME));
    const { url } = await startScriptedEngine(sandbox, { models: [name] });
    const { worker_id } = await okJson(ingress.post('/workers', { url }, ADMIN));
    await ingress.ready(2);
    expect((await series()).join()).not.toContain(worker_id);
    await fetch(`${ingress.url}/workers/${worker_id}`, { method: 'DELETE', ...ADMIN });
    await eventually(async () => expect(await ingress.workers(ADMIN.headers)).toHaveLength(1));
    await settled();
    return series();
  }
  await round('made-up-1');
  expect((await round('made-up-2')).join()).not.toContain('made-up');
});

describe('after traffic of every kind', () => {
  let samples: Sample[];

  beforeAll(async () => {
    engine.onPost = answerAsAgent;
    await pauseOn(ingress, {}, ACME);
    engine.onPost = answerChat;
    await finished(chat({ stream: true }));
    engine.onPost = ({ response }) => startEvents(response).end(chatChunk('Hel'));
    await finished(chat({ stream: true, n: 2 }));
    await finished(chat({ stream: true }));
    await settled();
    await eventually(async () => expect(await scrape(services['workflow-state'])).toContain('store_entries{'));
    samples = await samplesOf(services);
  });

  it.each(SERVICE_NAMES)("the metrics of %s pass promtool's check", async (name) => {
    const page = await scrape(services[name]);
    expect(page).toContain(`turnout_service_info{component="${name}"`);
    await promtool(sandbox, 'check metrics <', sandbox.file('metrics.txt', page));
  });

  it('every label that the dashboard and the alerts name is on their metrics', () => {
    for (const { expr, text } of [...queries, ...alerts]) {
      const grouping = [...expr.matchAll(/(?:by|on) \(([^)]+)\)/g)].flatMap(([, names]) => names.split(', '));
      const shown = [...text.matchAll(/\{\{(\w+)\}\}|\$labels\.(\w+)/g)].map((match) => match[1] ?? match[2]);
      const [[, metric]] = expr.matchAll(SELECTOR);
      const labels = samples.flatMap((sample) => (sample.name === metric ? sample.labels.match(/\w+(?==")/g) : []));
      expect({ expr, labels }).toEqual({ expr, labels: expect.arrayContaining([...grouping, ...shown]) });
    }
  });

  it('every query of the dashboard, and every selector of the alerts, finds series', async () => {
    const selectors = alerts.flatMap(({ expr }) => expr.match(SELECTOR));
    await expectResults(sandbox, samples, [...queries.map(({ expr }) => expr), ...selectors]);
    await expect(expectResults(sandbox, samples, ['turnout_requests_total{outcome="other"}'])).rejects.toThrow('other');
  });

  it('the alerts tell of failing requests and missing services', async () => {
    const names = ['RequestsFailing', 'StreamsBreaking', 'NoDiscovery', 'NoEngineAdapter'];
    const ofIngress = samples.filter(({ labels }) => labels.startsWith('instance="ingress"'));
    await expectResults(sandbox, ofIngress, firing(...names));
  });
});

it('alerts when engines, Redis and NATS are lost, and then gives no queue depth rather than zero', async () => {
  await Promise.all([engine.stop(), redis.stop()]);
  await eventually(async () => expect(await ingress.metric('turnout_ready_engines')).toBe(0));
  await eventually(async () => expect(await ingress.metric('turnout_admission_redis_up')).toBe(0));
  await nats.stop();
  await eventually(async () => expect(await ingress.metric('turnout_bus_connected')).toBe(0));
  await finished(chat());
  await eventually(async () => expect(await ingress.metric('turnout_events_outbox')).toBeGreaterThan(0));
  const expected = firing('ModelHasNoEngine', 'WorkersFailing', 'RedisDown', 'BusDown', 'EventsStuck');
  const expressions = [...expected, 'absent(turnout_replay_queue_jobs)'];
  await expectResults(sandbox, await samplesOf(services), expressions, { traffic: false });
});
