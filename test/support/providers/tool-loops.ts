/** One two-turn tool loop for each official SDK client, with results in one shape so that they can be compared. */

import Anthropic from '@anthropic-ai/sdk';
import OpenAI from 'openai';

export const WEATHER = {
  name: 'get_weather',
  description: 'The weather in a city',
  schema: {
    type: 'object' as const,
    properties: { city: { type: 'string', enum: ['Paris', '北京'] } },
    required: ['city'],
  },
};
const SYSTEM = 'Be brief.';
const QUESTION = 'What is the weather?';

export interface LoopOptions {
  url: string;
  model: string;
  stream: boolean;
  apiKey?: string;
  reasons?: boolean;
  /** The cap for each of the two turns. */
  maxTokens?: [number, number];
  temperature?: number;
}

export interface LoopTurn {
  text: string;
  calls: { name: string; input: unknown }[];
  stop: string;
  inputTokens: number;
  cachedTokens: number;
  outputTokens: number;
}

const openAi = ({ url, apiKey = 'none' }: LoopOptions) => new OpenAI({ baseURL: `${url}/v1`, apiKey, maxRetries: 0 });

async function messages(options: LoopOptions): Promise<LoopTurn[]> {
  const { url, model, stream, apiKey = 'none', reasons, temperature, maxTokens = [4096, 4096] } = options;
  const client = new Anthropic({ baseURL: url, apiKey, authToken: null, maxRetries: 0 });
  const history: Anthropic.MessageParam[] = [{ role: 'user', content: QUESTION }];
  const tools = [{ name: WEATHER.name, description: WEATHER.description, input_schema: WEATHER.schema }];
  const thinking = reasons ? ({ type: 'enabled', budget_tokens: 2048 } as const) : undefined;
  const turns = [];
  for (const max_tokens of maxTokens) {
    const body = { model, system: SYSTEM, messages: history, tools, max_tokens, thinking, temperature };
    const { content, stop_reason, usage } = await (stream
      ? client.messages.stream(body).finalMessage()
      : client.messages.create(body));
    const calls = content.filter((block) => block.type === 'tool_use');
    const results = calls.map(({ id }) => ({ type: 'tool_result' as const, tool_use_id: id, content: 'sunny' }));
    history.push({ role: 'assistant', content }, { role: 'user', content: results });
    turns.push({
      text: content.map((block) => (block.type === 'text' ? block.text : '')).join(''),
      calls: calls.map(({ name, input }) => ({ name, input })),
      stop: stop_reason,
      inputTokens: usage.input_tokens + usage.cache_read_input_tokens,
      cachedTokens: usage.cache_read_input_tokens,
      outputTokens: usage.output_tokens,
    });
  }
  return turns;
}

async function responses(options: LoopOptions): Promise<LoopTurn[]> {
  const { model, stream, reasons, temperature, maxTokens = [4096, 4096] } = options;
  const client = openAi(options).responses;
  const input: OpenAI.Responses.ResponseInput = [{ role: 'user', content: QUESTION }];
  const tools = [
    {
      type: 'function' as const,
      name: WEATHER.name,
      description: WEATHER.description,
      parameters: WEATHER.schema,
      strict: false,
    },
  ];
  const reasoning = reasons ? ({ effort: 'low' } as const) : undefined;
  const turns = [];
  for (const max_output_tokens of maxTokens) {
    const body = { model, instructions: SYSTEM, input, tools, max_output_tokens, reasoning, temperature, store: false };
    const { output, status, usage } = await (stream ? client.stream(body).finalResponse() : client.create(body));
    const calls = output.filter((item) => item.type === 'function_call');
    const results = calls.map(({ call_id }) => ({ type: 'function_call_output' as const, call_id, output: 'sunny' }));
    input.push(...(output as OpenAI.Responses.ResponseInput), ...results);
    turns.push({
      text: output
        .flatMap((item) => (item.type === 'message' ? item.content.map((part) => part['text']) : []))
        .join(''),
      calls: calls.map((call) => ({ name: call.name, input: JSON.parse(call.arguments) })),
      stop: status,
      inputTokens: usage.input_tokens,
      cachedTokens: usage.input_tokens_details.cached_tokens,
      outputTokens: usage.output_tokens,
    });
  }
  return turns;
}

async function chat(options: LoopOptions): Promise<LoopTurn[]> {
  const { model, stream, reasons, temperature, maxTokens = [4096, 4096] } = options;
  const client = openAi(options).chat.completions;
  const history: OpenAI.ChatCompletionMessageParam[] = [
    { role: 'system', content: SYSTEM },
    { role: 'user', content: QUESTION },
  ];
  const tools = [
    {
      type: 'function' as const,
      function: { name: WEATHER.name, description: WEATHER.description, parameters: WEATHER.schema },
    },
  ];
  const reasoning_effort = reasons ? ('low' as const) : undefined;
  const turns = [];
  for (const max_completion_tokens of maxTokens) {
    const body = { model, messages: history, tools, max_completion_tokens, reasoning_effort, temperature };
    const { choices, usage } = await (stream
      ? client.stream({ ...body, stream_options: { include_usage: true } }).finalChatCompletion()
      : client.create(body));
    const [{ message, finish_reason }] = choices;
    const calls = (message.tool_calls ?? []).filter((call) => call.type === 'function');
    history.push(message, ...calls.map(({ id }) => ({ role: 'tool' as const, tool_call_id: id, content: 'sunny' })));
    turns.push({
      text: message.content ?? '',
      calls: calls.map((call) => ({ name: call.function.name, input: JSON.parse(call.function.arguments) })),
      stop: finish_reason,
      inputTokens: usage.prompt_tokens,
      cachedTokens: usage.prompt_tokens_details.cached_tokens,
      outputTokens: usage.completion_tokens,
    });
  }
  return turns;
}

export const TOOL_LOOPS = { chat, responses, messages };
