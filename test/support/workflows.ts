import { configFile, type Service, type ServiceOptions, startService, startSplitGateway } from './gateway';
import type { Sandbox } from './sandbox';
import {
  type EngineRequest,
  replyJson,
  type ScriptedEngine,
  sseEvent,
  startEvents,
  startScriptedEngine,
} from './scripted-engine';
import { eventually } from './wait';

export const QUESTION = { role: 'user', content: 'What is the weather?' };
export const WEATHER_TOOL = { type: 'function', function: { name: 'weather', parameters: { type: 'object' } } };
const CALL_USAGE = { prompt_tokens: 10, completion_tokens: 2, total_tokens: 12 };

/** The model `caller` calls a tool until it has a result; `writer` just answers. */
export const REVIEW = {
  roles: [
    { name: 'author', models: ['caller'] },
    { name: 'critic', models: ['writer'] },
  ],
  final: { model: 'writer' },
};

export function answerAsAgent({ body, response }: EngineRequest, text = `${body.model} has spoken`): void {
  const callsTool = body.model === 'caller' && !body.messages.some(({ role }) => role === 'tool');
  const call = { id: 'call_1', type: 'function', function: { name: 'weather', arguments: '{"city":"Oslo"}' } };
  const finish_reason = callsTool ? 'tool_calls' : 'stop';
  if (!body.stream) {
    const message = { role: 'assistant', ...(callsTool ? { content: null, tool_calls: [call] } : { content: text }) };
    return void replyJson(response, 200, { choices: [{ index: 0, message, finish_reason }], usage: CALL_USAGE });
  }
  const deltas = callsTool
    ? [
        { tool_calls: [{ index: 0, ...call, function: { name: 'weather', arguments: '{"city":' } }] },
        { tool_calls: [{ index: 0, function: { arguments: '"Oslo"}' } }] },
      ]
    : [{ content: text }];
  if (!response.headersSent) startEvents(response);
  for (const delta of deltas) response.write(sseEvent({ choices: [{ index: 0, delta }] }));
  response.write(sseEvent({ choices: [{ index: 0, delta: {}, finish_reason }] }));
  response.end(sseEvent({ choices: [], usage: CALL_USAGE }) + sseEvent('[DONE]'));
}

/** Leaves the engine's next call unanswered, and resolves to it. */
export function holdNextCall(engine: ScriptedEngine): Promise<EngineRequest> {
  return new Promise((resolve) => {
    engine.onPost = (request) => {
      engine.onPost = answerAsAgent;
      resolve(request);
    };
  });
}

/** The request that answers every tool call of `completion`. */
export function resumeOf(completion, content = 'sunny', history: object[] = [QUESTION]) {
  const { message } = completion.choices[0];
  const results = message.tool_calls.map(({ id }) => ({ role: 'tool', tool_call_id: id, content }));
  return { model: completion.model, tools: [WEATHER_TOOL], messages: [...history, message, ...results] };
}

export async function okJson(reply: Response | Promise<Response>) {
  const response = await reply;
  if (!response.ok) throw new Error(`${response.status} ${await response.text()}`);
  return response.json();
}

export async function refusalOf(reply: Promise<Response>): Promise<string> {
  const response = await reply;
  return `${response.status} ${(await response.json()).error?.code}`;
}

export const pauseOn = (ingress: Service, fields = {}, options?) =>
  okJson(ingress.chat({ model: 'review', messages: [QUESTION], tools: [WEATHER_TOOL], ...fields }, options));

/** A split gateway over a scripted engine. The caller starts its workflow-state replicas. */
export async function startWorkflowGateway(sandbox: Sandbox, settings: object, options?: ServiceOptions) {
  const engine = await startScriptedEngine(sandbox, { models: ['caller', 'writer'] });
  const config = configFile(sandbox, settings);
  const gateway = await startSplitGateway(sandbox, ['--config', config, '--worker-urls', engine.url], options);
  await gateway.ingress.ready();
  const start = (command: string, flags = []) => startService(sandbox, command, [...gateway.args, ...flags], options);
  return {
    ...gateway,
    engine,
    config,
    startState: (...flags: (string | number)[]) => start('workflow-state', flags),
    startIngress: async () => (await start('ingress')).ready(),
    resetEngine() {
      engine.reset();
      engine.onPost = answerAsAgent;
    },
    holdNextCall: () => holdNextCall(engine),
  };
}

export type WorkflowGateway = Awaited<ReturnType<typeof startWorkflowGateway>>;

/** Sends one resume 20 times at once, and checks that the engine and the clients see just one. */
export async function expectOneResumeOf20(gateway: WorkflowGateway, ingresses: Service[], options?): Promise<void> {
  const resume = resumeOf(await pauseOn(ingresses[0], {}, options));
  const inFlight = () => Promise.all(ingresses.map((ingress) => ingress.metric('turnout_requests_in_flight')));
  gateway.resetEngine();
  const held = gateway.holdNextCall();
  const replies = Array.from({ length: 20 }, (_, n) => okJson(ingresses[n % ingresses.length].chat(resume, options)));
  // The 20, and the inner call of the one that won.
  await eventually(async () => expect((await inFlight()).reduce((a, b) => a + b)).toBe(21));
  answerAsAgent(await held);
  const [first, ...rest] = await Promise.all(replies);
  expect(first.choices[0].message.content).toBe('writer has spoken');
  expect(rest).toEqual(Array(19).fill(first));
  expect(gateway.engine.requests.map(({ body }) => body.model)).toEqual(['caller', 'writer', 'writer']);
}
