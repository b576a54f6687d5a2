/** Requests with the headers, fields and block kinds that Claude Code 2.1 and Codex 0.177 send. The texts are ours. */

const MANY = Array.from({ length: 40 }, (_, index) => `tool_${index}`);
const SCHEMA = {
  $schema: 'https://json-schema.org/draft/2020-12/schema',
  type: 'object',
  properties: { city: { type: 'string' } },
  additionalProperties: false,
};
const CACHED = { cache_control: { type: 'ephemeral' } };
const text = (value: string, more = {}) => ({ type: 'text', text: value, ...more });

/** The request after `steps` tool calls. As in the real one, the billing block and the cache mark move each time. */
export function claudeCodeRequest(model: string, steps = 1) {
  const exchanges = Array.from({ length: steps }, (_, step) => [
    {
      role: 'assistant',
      content: [
        { type: 'thinking', thinking: 'Look it up.', signature: '' },
        text('Looking.'),
        { type: 'tool_use', id: `toolu_${step}`, name: MANY[0], input: { city: 'Paris' } },
      ],
    },
    {
      role: 'user',
      content: [
        { type: 'tool_result', tool_use_id: `toolu_${step}`, content: [text('sunny')], is_error: false },
        text('<system-reminder>Stay on task.</system-reminder>', step === steps - 1 ? CACHED : {}),
      ],
    },
  ]);
  return {
    path: '/v1/messages?beta=true',
    headers: {
      'anthropic-version': '2023-06-01',
      'anthropic-beta': 'claude-code-20250219,interleaved-thinking-2025-05-14,context-management-2025-06-27',
      'user-agent': 'claude-cli/2.1.358 (external, cli)',
    },
    body: {
      model,
      messages: [
        { role: 'user', content: [text('<system-reminder>Project notes.</system-reminder>'), text('Weather?')] },
        { role: 'system', content: [text('The working folder is /repo.')], output_config: { effort: 'medium' } },
        ...exchanges.flat(),
      ],
      system: [
        text(`x-anthropic-billing-header: cc_version=2.1.358.${steps}; cc_entrypoint=cli;`),
        text('You are a coding agent.', CACHED),
        text('Work carefully.', CACHED),
      ],
      tools: MANY.map((name) => ({ name, description: `Runs ${name}`, input_schema: SCHEMA })),
      metadata: { user_id: '{"session_id":"1"}' },
      max_tokens: 128_000,
      thinking: { type: 'adaptive', display: 'omitted' },
      context_management: { edits: [{ type: 'clear_thinking_20251015', keep: 'all' }] },
      output_config: { effort: 'medium' },
      stream: true,
    },
  };
}

export function codexRequest(model: string, steps = 1) {
  const message = (role: string, value: string) => ({
    type: 'message',
    role,
    content: [{ type: 'input_text', text: value }],
  });
  const functions = MANY.map((name) => ({
    type: 'function',
    name,
    description: name,
    strict: false,
    parameters: SCHEMA,
  }));
  const exchanges = Array.from({ length: steps }, (_, step) => [
    {
      type: 'reasoning',
      summary: [{ type: 'summary_text', text: 'Patch it.' }],
      content: null,
      encrypted_content: null,
    },
    { type: 'custom_tool_call', call_id: `call_${step}`, name: 'apply_patch', input: '*** Begin Patch\n*** End Patch' },
    { type: 'custom_tool_call_output', call_id: `call_${step}`, output: 'Done' },
  ]);
  return {
    path: '/v1/responses',
    headers: { originator: 'codex_exec', 'user-agent': 'codex_exec/0.177.3', accept: 'text/event-stream' },
    body: {
      model,
      stream: true,
      input: [
        message('developer', 'You are a coding agent.'),
        message('user', '<environment_context>/repo</environment_context>'),
        message('user', 'Fix the bug.'),
        ...exchanges.flat(),
      ],
      tools: [
        ...functions.slice(0, 30),
        { type: 'custom', name: 'apply_patch', format: { type: 'grammar', syntax: 'lark', definition: 'start: /.+/' } },
        { type: 'namespace', name: 'goals', description: 'Goals', tools: functions.slice(30) },
        { type: 'tool_search', execution: 'client', description: 'Finds tools', parameters: SCHEMA },
      ],
      tool_choice: 'auto',
      parallel_tool_calls: true,
      reasoning: { effort: 'medium', summary: 'auto' },
      store: false,
      include: ['reasoning.encrypted_content'],
      prompt_cache_key: 'thread-1',
      text: { verbosity: 'low' },
      client_metadata: { turn_id: String(steps) },
    },
  };
}
