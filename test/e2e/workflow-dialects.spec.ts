import {
  QUESTION,
  replyJson,
  REVIEW,
  startWorkflowGateway,
  useSandbox,
  answerAsAgent,
  type WorkflowGateway,
} from '@turnout/test-support';
import { TOOL_LOOPS } from '../support/providers';

const sandbox = useSandbox('suite');
let gateway: WorkflowGateway;

beforeAll(async () => {
  gateway = await startWorkflowGateway(sandbox, {
    workflows: { review: REVIEW },
    workflow_state: { backend: 'memory' },
  });
  await gateway.startState();
});
beforeEach(() => gateway.resetEngine());

const ask = (fields = {}) =>
  gateway.ingress.post('/v1/messages', { model: 'review', max_tokens: 99, messages: [QUESTION], ...fields });

describe.each(['messages', 'responses'] as const)('through %s', (client) => {
  test.each([true, false])('a workflow pauses and resumes (stream: %s)', async (stream) => {
    const [pause, answer] = await TOOL_LOOPS[client]({ url: gateway.ingress.url, model: 'review', stream });
    expect(pause.calls).toEqual([{ name: 'weather', input: { city: 'Oslo' } }]);
    expect(answer).toMatchObject({ text: 'writer has spoken', calls: [] });
    expect(gateway.engine.requests.map(({ body }) => body.model)).toEqual(['caller', 'caller', 'writer', 'writer']);
    expect(gateway.engine.requests[1].body.messages.at(-1)).toMatchObject({ tool_call_id: 'call_1', content: 'sunny' });
  });
});

test("an agent's overflow reaches an Anthropic client as its own", async () => {
  const error = { type: 'exceed_context_size_error', message: 'too big', n_prompt_tokens: 900, n_ctx: 800 };
  gateway.engine.onPost = ({ response }) => replyJson(response, 400, { error });
  expect(await (await ask()).json()).toMatchObject({
    type: 'error',
    error: { message: 'prompt is too long: 900 tokens > 800 maximum' },
  });
});

test('a slow step is covered by pings', async () => {
  const held = gateway.holdNextCall();
  const reply = await ask({ stream: true });
  answerAsAgent(await held);
  expect(await reply.text()).toMatch(/^event: ping\n[^]*event: message_stop/);
});
