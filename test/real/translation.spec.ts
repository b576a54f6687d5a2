import {
  configFile,
  type Server,
  type Service,
  startLlama,
  startService,
  startSplitGateway,
  useSandbox,
} from '@turnout/test-support';
import { TOOL_LOOPS } from '../support/providers';

const sandbox = useSandbox('suite');
const SLOT_TOKENS = 2048;
let llama: Server, translating: Service, passing: Service;

beforeAll(async () => {
  llama = await startLlama(sandbox, { slots: 1, slotTokens: SLOT_TOKENS });
  const config = configFile(sandbox, { workers: [{ url: llama.url, dialects: ['chat'] }] });
  translating = await (await startSplitGateway(sandbox, ['--config', config])).ingress.ready();
  passing = await (await startService(sandbox, 'serve', ['--worker-urls', llama.url])).ready();
});

async function loopFromColdCache(client: 'messages' | 'responses', url: string, stream = true) {
  expect((await fetch(`${llama.url}/slots/0?action=erase`, { method: 'POST' })).status).toBe(200);
  return TOOL_LOOPS[client]({ url, model: 'tiny', stream, temperature: 0, maxTokens: [200, 24] });
}

describe.each(['messages', 'responses'] as const)('the official %s client', (client) => {
  test("runs a streamed tool loop through the translation, and gets what llama-server's own route gives", async () => {
    // llama-server's own `response.created` has no `output`, which the SDK's stream helper cannot read.
    const direct = await loopFromColdCache(client, llama.url, client === 'messages');
    const [first, second] = await loopFromColdCache(client, translating.url);
    expect(first.calls).toEqual([{ name: 'get_weather', input: { city: expect.any(String) } }]);
    expect(second.text).not.toBe('');
    // llama-server calls a response that reached its cap completed, where OpenAI calls it incomplete.
    const stop = client === 'responses' ? 'incomplete' : direct[1].stop;
    expect([first, second]).toEqual([direct[0], { ...direct[1], stop }]);
    expect(first.cachedTokens).toBe(0);
    expect(second.cachedTokens).toBeGreaterThanOrEqual(first.inputTokens - '<|use_tool|>'.length);
  });
});

test('a route that the engine has is not translated', async () => {
  const body = { model: 'tiny', max_tokens: 1, messages: [{ role: 'user', content: 'Hi' }] };
  const ids = [];
  for (const gateway of [passing, translating]) ids.push((await (await gateway.post('/v1/messages', body)).json()).id);
  expect(ids).toEqual([expect.stringMatching(/^chatcmpl-/), expect.stringMatching(/^msg_/)]);
});

test("llama-server's Responses route is passed over, so the SDK's stream helper works with no setting", async () => {
  expect((await loopFromColdCache('responses', passing.url))[0].calls).toHaveLength(1);
});

test("an overflow arrives as the client's own, translated or not", async () => {
  const content = 'x'.repeat(2 * SLOT_TOKENS);
  for (const gateway of [passing, translating]) {
    const messages = await gateway.post('/v1/messages', {
      model: 'tiny',
      max_tokens: 1,
      stream: true,
      messages: [{ role: 'user', content }],
    });
    expect(messages.status).toBe(400);
    expect((await messages.json()).error.message).toMatch(
      new RegExp(`^prompt is too long: \\d+ tokens > ${SLOT_TOKENS} maximum$`),
    );
    const responses = await gateway.post('/v1/responses', { model: 'tiny', input: content });
    expect((await responses.json()).error.code).toBe('context_length_exceeded');
  }
});
