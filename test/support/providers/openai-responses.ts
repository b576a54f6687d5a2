/** Shapes follow `resources/responses/responses.ts` of the openai SDK. */

import { demand, halves, type Outcome, SCRIPT, sse } from './provider-api';

function outputOf(body, input) {
  const calls = body.tools?.length && input.at(-1)?.type !== 'function_call_output' ? SCRIPT.calls : [];
  const summary = [{ type: 'summary_text', text: SCRIPT.thought }];
  const content = [{ type: 'output_text', text: calls.length ? SCRIPT.preamble : SCRIPT.answer, annotations: [] }];
  return [
    ...(body.reasoning ? [{ id: 'rs_1', type: 'reasoning', summary, encrypted_content: SCRIPT.signature }] : []),
    { id: 'msg_1', type: 'message', role: 'assistant', status: 'completed', content },
    ...calls.map((args, index) => ({
      id: `fc_${index}`,
      type: 'function_call',
      status: 'completed',
      call_id: `call_${input.length}${index}`,
      name: body.tools[0].name,
      arguments: JSON.stringify(args),
    })),
  ];
}

function itemEvents(item, output_index: number): [string, object][] {
  const at = { item_id: item.id, output_index };
  const deltas = (name: string, text: string, place = {}) =>
    halves(text).map((delta) => [`${name}.delta`, { ...at, ...place, delta }]);
  const [empty, events] = {
    reasoning: () => [
      { summary: [], encrypted_content: undefined },
      [
        ['reasoning_summary_part.added', { ...at, summary_index: 0, part: { type: 'summary_text', text: '' } }],
        ...deltas('reasoning_summary_text', item.summary[0].text, { summary_index: 0 }),
      ],
    ],
    message: () => [
      { content: [] },
      [
        ['content_part.added', { ...at, content_index: 0, part: { ...item.content[0], text: '' } }],
        ...deltas('output_text', item.content[0].text, { content_index: 0 }),
      ],
    ],
    function_call: () => [{ arguments: '' }, deltas('function_call_arguments', item.arguments)],
  }[item.type]();
  return [
    ['output_item.added', { output_index, item: { ...item, ...empty } }],
    ...events,
    ['output_item.done', { output_index, item }],
  ];
}

export function responsesCall(body): Outcome {
  const input = Array.isArray(body.input) ? body.input : [];
  const reasoning = input.filter((item) => item.encrypted_content);
  demand(
    reasoning.every((item) => item.encrypted_content === SCRIPT.signature),
    'The encrypted content could not be verified.',
  );
  const usage = {
    input_tokens: SCRIPT.inputTokens,
    input_tokens_details: { cached_tokens: SCRIPT.cachedTokens },
    output_tokens: SCRIPT.outputTokens,
    output_tokens_details: { reasoning_tokens: 0 },
    total_tokens: SCRIPT.inputTokens + SCRIPT.outputTokens,
  };
  const begun = {
    id: 'resp_1',
    object: 'response',
    created_at: 1,
    model: body.model,
    status: 'in_progress',
    error: null,
    incomplete_details: null,
    output: [],
  };
  const response = { ...begun, status: 'completed', output: outputOf(body, input), usage };
  if (!body.stream) return { json: response };
  const events: [string, object][] = [
    ['created', { response: begun }],
    ...response.output.flatMap(itemEvents),
    ['completed', { response }],
  ];
  return {
    events: events.map(([name, fields], sequence_number) =>
      sse({ type: `response.${name}`, sequence_number, ...fields }, `response.${name}`),
    ),
  };
}
