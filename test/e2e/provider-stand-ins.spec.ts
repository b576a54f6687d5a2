import Anthropic from '@anthropic-ai/sdk';
import { GoogleGenAI } from '@google/genai';
import { useSandbox } from '@turnout/test-support';
import OpenAI from 'openai';
import { SCRIPT, scriptedLoop, startProvider, TOOL_LOOPS, WEATHER } from '../support/providers';

// Only Vertex AI logins need these, and they do not load as CommonJS.
jest.mock('google-auth-library', () => ({}));
jest.mock('p-retry', () => ({}));

// Google's SDK looks for undici's global dispatcher, which loading undici puts inside jest's sandbox.
import 'undici';

const sandbox = useSandbox();

async function collect<Item>(items: AsyncIterable<Item>): Promise<Item[]> {
  const all = [];
  for await (const item of items) all.push(item);
  return all;
}

describe("each provider's official SDK accepts its stand-in", () => {
  describe.each([true, false])('stream: %s', (stream) => {
    test.each([
      ['openai', 'chat'],
      ['openai', 'responses'],
      ['xai', 'chat'],
      ['anthropic', 'messages'],
    ] as const)('%s runs a tool loop over %s', async (kind, client) => {
      const { url, key, models } = await startProvider(sandbox, kind);
      const turns = await TOOL_LOOPS[client]({ url, apiKey: key, model: models[0], stream, reasons: true });
      expect(turns).toEqual(scriptedLoop(client));
    });
  });

  test('OpenAI: models and errors', async () => {
    const provider = await startProvider(sandbox, 'openai');
    const client = new OpenAI({ baseURL: `${provider.url}/v1`, apiKey: provider.key, maxRetries: 0 });
    expect((await collect(client.models.list())).map(({ id }) => id)).toEqual(provider.models);
    provider.plans.push({ fault: 'throttled' }, { fault: 'overflow' });
    const ask = () => client.chat.completions.create({ model: 'gpt-5', messages: [] });
    await expect(ask()).rejects.toBeInstanceOf(OpenAI.RateLimitError);
    await expect(ask()).rejects.toMatchObject({ status: 400, code: 'context_length_exceeded' });
  });

  test('Anthropic: paged models and errors', async () => {
    const provider = await startProvider(sandbox, 'anthropic');
    const client = new Anthropic({ baseURL: provider.url, apiKey: provider.key, authToken: null, maxRetries: 0 });
    expect((await collect(client.models.list())).map(({ id }) => id)).toEqual(provider.models);
    expect(provider.requests).toHaveLength(2);
    provider.plans.push({ fault: 'throttled' }, { breakOff: 'error' });
    const body = { model: provider.models[0], max_tokens: 9, messages: [{ role: 'user' as const, content: 'Hi' }] };
    await expect(client.messages.create(body)).rejects.toBeInstanceOf(Anthropic.RateLimitError);
    await expect(client.messages.stream(body).finalMessage()).rejects.toThrow('overloaded_error');
  });

  test('Gemini: paged models, a streamed tool loop, token counts and errors', async () => {
    const provider = await startProvider(sandbox, 'gemini');
    const client = new GoogleGenAI({ vertexai: false, apiKey: provider.key, httpOptions: { baseUrl: provider.url } });
    const listed = await collect(await client.models.list());
    expect(listed.map(({ name }) => name)).toEqual(
      [...provider.models, 'gemini-embedding-001'].map((id) => `models/${id}`),
    );

    const [model] = provider.models;
    const tools = [{ functionDeclarations: [{ name: WEATHER.name, parametersJsonSchema: WEATHER.schema }] }];
    const first = await client.models.generateContent({ model, contents: 'Weather?', config: { tools } });
    expect(first.functionCalls.map(({ args }) => args)).toEqual(SCRIPT.calls);
    const parts = first.functionCalls.map(({ name }) => ({
      functionResponse: { name, response: { output: 'sunny' } },
    }));
    const contents = [
      { role: 'user', parts: [{ text: 'Weather?' }] },
      first.candidates[0].content,
      { role: 'user', parts },
    ];
    const chunks = await collect(await client.models.generateContentStream({ model, contents, config: { tools } }));
    expect(chunks.map(({ text }) => text).join('')).toBe(SCRIPT.answer);
    expect(chunks.at(-1).usageMetadata.cachedContentTokenCount).toBe(SCRIPT.cachedTokens);

    expect((await client.models.countTokens({ model, contents: 'Hi' })).totalTokens).toBe(SCRIPT.inputTokens);
    provider.plans.push({ fault: 'throttled' });
    await expect(client.models.generateContent({ model, contents: 'Hi' })).rejects.toMatchObject({ status: 429 });
  });
});
