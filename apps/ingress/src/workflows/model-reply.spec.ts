import { readWholeReply, StreamedReply } from './model-reply';

function streamOf(deltas: object[], finish_reason = 'tool_calls') {
  const reply = new StreamedReply(() => undefined);
  for (const choice of [...deltas.map((delta) => ({ delta })), { finish_reason }]) {
    reply.push(Buffer.from(`data: ${JSON.stringify({ choices: [choice] })}\n\n`));
  }
  return reply.finish();
}

const callsOf = (...calls) => streamOf(calls.map((call) => ({ tool_calls: [call] }))).message.tool_calls;
const look = (id: string, args: unknown) => ({ id, function: { name: 'look', arguments: args } });

it("keeps a stream's reasoning signatures", () => {
  const reasoning_details = [{ type: 'reasoning.text', index: 0, text: 'hm', signature: 'sig' }];
  const { message } = streamOf([{ reasoning_content: 'hm' }, { tool_calls: [look('a', '{}')] }, { reasoning_details }]);
  expect(message).toMatchObject({ reasoning_content: 'hm', reasoning_details });
});

it('tells apart calls that share an index', () => {
  const deltas = [look('a', '{'), { function: { arguments: '}' } }, look('b', { n: 1 })];
  expect(callsOf(...deltas.map((delta) => ({ index: 0, ...delta })))).toEqual([look('a', '{}'), look('b', '{"n":1}')]);
});

it("joins a custom tool's input", () => {
  const opening = { index: 0, id: 'a', type: 'custom', custom: { name: 'patch', input: 'one ' } };
  expect(callsOf(opening, { index: 0, custom: { input: 'two' } })).toEqual([
    { id: 'a', type: 'custom', custom: { name: 'patch', input: 'one two' } },
  ]);
});

it('takes a reply that the engine gave up on for a failure', () => {
  const choices = [{ message: { content: 'Half a' }, finish_reason: 'abort' }];
  expect(() => readWholeReply(Buffer.from(JSON.stringify({ choices })))).toThrow('gave up');
  expect(() => streamOf([{ content: 'Half a' }], 'error')).toThrow('gave up');
});

it('reads content that is a list of parts', () => {
  const deltas = [{ content: [{ type: 'text', text: 'Sun' }] }, { content: 'ny' }];
  expect(streamOf(deltas, 'stop').message.content).toBe('Sunny');
});
