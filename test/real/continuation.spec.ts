// Streams that outlive `kill -9` of their engine or adapter, on real llama-server.
import Anthropic from '@anthropic-ai/sdk';
import {
  collectEvents,
  eventually,
  startLlama,
  startService,
  startSplitGateway,
  useSandbox,
} from '@turnout/test-support';
import OpenAI from 'openai';

const KILLS = 20;
const TEST_TIMEOUT_MS = 600_000;
// Long enough that the engine is still generating when the kill lands.
const REQUEST = { model: 'tiny', max_tokens: 1500, temperature: 0, stream: true };
const messages = [{ role: 'user', content: 'Tell a long story.' }];
const sandbox = useSandbox('suite');
let engines, gateway, adapters, events;

beforeAll(async () => {
  // With its default half-precision attention, llama-server's own prefill and decode can round a near tie differently.
  const args = () => ['-fa', 'off', '-ctk', 'f32', '-ctv', 'f32'];
  engines = await Promise.all([0, 1].map(() => startLlama(sandbox, { slots: 1, slotTokens: 2048, args })));
  const flags = ['--worker-urls', ...engines.map(({ url }) => url), '--health-check-interval-secs', 0.2];
  gateway = await startSplitGateway(sandbox, flags);
  adapters = [gateway.adapter, await startService(sandbox, 'engine-adapter', gateway.args)];
  events = await collectEvents(sandbox, gateway.nats, 'turnout.events.request.*');
  await gateway.ingress.ready(2);
});

const openai = () => new OpenAI({ baseURL: `${gateway.ingress.url}/v1`, apiKey: 'none', maxRetries: 0 });
const withUsage = { ...REQUEST, stream_options: { include_usage: true } };
const CLIENTS = {
  chat: () => openai().chat.completions.create({ ...withUsage, messages }),
  completions: () => openai().completions.create({ ...withUsage, prompt: 'Once upon a time' }),
  messages: () =>
    new Anthropic({ baseURL: gateway.ingress.url, apiKey: 'none' }).messages.create({ ...REQUEST, messages }),
};

/** Reads a stream, and calls `kill` once the client has `afterChars` of it. */
async function read(client, afterChars = Infinity, kill = undefined) {
  const { data, response } = await CLIENTS[client]().withResponse();
  const seen = { text: '', ids: new Set(), finishes: [], usage: {} };
  let killing;
  for await (const event of data) {
    const choice = event.choices?.[0];
    seen.text += choice?.delta?.content ?? choice?.text ?? event.delta?.text ?? '';
    if (event.id ?? event.message) seen.ids.add(event.id ?? event.message.id);
    if (choice?.finish_reason ?? event.delta?.stop_reason)
      seen.finishes.push(choice?.finish_reason ?? event.delta.stop_reason);
    const { prompt_tokens, completion_tokens, total_tokens, output_tokens } = event.usage ?? {};
    if (event.usage) seen.usage = { prompt_tokens, completion_tokens, total_tokens, output_tokens };
    if (seen.text.length >= afterChars) killing ??= kill(response.headers.get('x-turnout-worker'));
  }
  await killing;
  const event = await eventually(() => events.find(({ id }) => id === response.headers.get('x-request-id')).data);
  const counts = [event.input_tokens, event.output_tokens];
  return { answer: { ...seen, ids: seen.ids.size, counts }, continuations: event.continuations };
}

async function expectUnbroken(client, points, prepareKill) {
  const { answer: uninterrupted } = await read(client);
  expect(uninterrupted.text).toHaveLength(REQUEST.max_tokens);
  const answers = [];
  for (const point of points) {
    // On a busy machine the engine can finish before the kill lands. The text must be right then too, but it does not count.
    await eventually(async () => {
      const { kill, restore } = await prepareKill();
      const { answer, continuations } = await read(client, point, kill);
      await restore();
      answers.push(answer);
      expect(continuations).toBe(1);
    }, 120_000);
  }
  for (const answer of answers) expect(answer).toEqual(uninterrupted);
}

async function engineKill() {
  const workers = await (await gateway.ingress.ready(2)).workers();
  let victim;
  return {
    kill: (workerId) =>
      (victim = engines.find(({ url }) => url === workers.find(({ id }) => id === workerId).url)).stop(),
    restore: () => victim.start(),
  };
}

async function adapterKill() {
  let victim;
  return {
    async kill() {
      const loads = await Promise.all(adapters.map((adapter) => adapter.metric('turnout_engine_calls_in_flight')));
      victim = Math.max(0, loads.indexOf(1));
      await adapters[victim].program.stop();
    },
    restore: async () => (adapters[victim] = await startService(sandbox, 'engine-adapter', gateway.args)),
  };
}

const points = Array.from({ length: KILLS }, (_, index) => index * 23);

it(
  `gives the uninterrupted text after each of ${KILLS} engine kills`,
  () => expectUnbroken('chat', points, engineKill),
  TEST_TIMEOUT_MS,
);

it(
  `gives the uninterrupted text after each of ${KILLS} adapter kills`,
  () => expectUnbroken('chat', points, adapterKill),
  TEST_TIMEOUT_MS,
);

it.each(['completions', 'messages'])(
  'continues %s too',
  (client) => expectUnbroken(client, [100], engineKill),
  TEST_TIMEOUT_MS,
);
