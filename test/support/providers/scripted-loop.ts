import { SCRIPT } from './provider-api';
import { type LoopTurn, WEATHER } from './tool-loops';

const STOPS = {
  chat: ['tool_calls', 'stop'],
  responses: ['completed', 'completed'],
  messages: ['tool_use', 'end_turn'],
};

/** What a client's tool loop sees from any stand-in. */
export function scriptedLoop(client: keyof typeof STOPS): LoopTurn[] {
  const { inputTokens, cachedTokens, outputTokens } = SCRIPT;
  const usage = { inputTokens, cachedTokens, outputTokens };
  const calls = SCRIPT.calls.map((input) => ({ name: WEATHER.name, input }));
  return [
    { text: SCRIPT.preamble, calls, stop: STOPS[client][0], ...usage },
    { text: SCRIPT.answer, calls: [], stop: STOPS[client][1], ...usage },
  ];
}
