import { configFile, startLlama, startRedis, startService, startSplitGateway, useSandbox } from '@turnout/test-support';
import OpenAI from 'openai';

const sandbox = useSandbox('suite');
const MAX_TOKENS = 120;
// This model never ends by itself, and the SDK's unstreamed runner throws on `length`. No tool call holds these.
const STOPS = [...'ABCDEFGHIJKMNPQRSTUVWXYZ0123456789!#$%&()*+;=?@^~bdfjkqvxz'];
let ingressUrls: string[];

beforeAll(async () => {
  const [redis, ...engines] = await Promise.all([startRedis(sandbox), startLlama(sandbox), startLlama(sandbox)]);
  const roles = [
    { name: 'author', models: ['tiny'], prompt: 'Draft an answer.' },
    { name: 'critic', models: ['tiny'], prompt: 'Find the flaws.', access_list: ['author'] },
  ];
  const config = configFile(sandbox, {
    redis: redis.url,
    workers: engines.map(({ url }) => ({ url })),
    workflows: { review: { roles, max_completion_tokens: MAX_TOKENS } },
  });
  const { ingress, args } = await startSplitGateway(sandbox, ['--config', config]);
  const [second] = await Promise.all(
    ['ingress', 'workflow-state'].map((command) => startService(sandbox, command, args)),
  );
  await Promise.all([ingress.ready(2), second.ready(2)]);
  ingressUrls = [ingress.url, second.url];
});

it.each([false, true])(
  "the openai SDK's tool runner finishes a workflow across two ingresses (stream: %s)",
  async (stream) => {
    let requests = 0;
    const sdk = new OpenAI({
      apiKey: 'none',
      maxRetries: 0,
      fetch: (url, init) => fetch(ingressUrls[requests++ % 2] + new URL(String(url)).pathname, init),
    });
    const cities = [];
    const weather = {
      name: 'weather',
      description: 'The weather in a city',
      parameters: { type: 'object', properties: { city: { enum: ['Oslo', 'Lima'] } }, required: ['city'] },
      parse: JSON.parse,
      function: ({ city }) => (cities.push(city), 'sunny'),
    };
    const runner = sdk.chat.completions.runTools({
      model: 'review',
      messages: [{ role: 'user', content: `Run ${stream}. ${'What is the weather like? '.repeat(60)}` }],
      tools: [{ type: 'function', function: weather }],
      temperature: 0,
      ...(stream ? { stream, stream_options: { include_usage: true } } : { stop: STOPS }),
    } as never);
    await runner.done();

    // This model calls a tool whenever it has no result yet, so the author, the critic and the final call each pause.
    const replies = runner.allChatCompletions();
    expect(replies.map(({ choices }) => choices[0].finish_reason)).toEqual([
      'tool_calls',
      'tool_calls',
      'tool_calls',
      stream ? 'length' : 'stop',
    ]);
    expect(cities).toEqual(Array(3).fill(expect.stringMatching(/Oslo|Lima/)));
    // The last reply is one call: the final agent, back on the engine that has its prompt.
    const { usage } = replies.at(-1);
    if (stream)
      expect([usage.completion_tokens, (await runner.finalContent()).length]).toEqual([MAX_TOKENS, MAX_TOKENS]);
    expect(usage.prompt_tokens_details.cached_tokens).toBeGreaterThan(usage.prompt_tokens * 0.8);
  },
);
