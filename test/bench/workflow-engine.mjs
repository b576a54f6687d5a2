// An engine that costs almost nothing. Its model `caller` calls a tool until the request holds a result.
import { createServer } from 'node:http';

const usage = { prompt_tokens: 20, completion_tokens: 4, total_tokens: 24 };
const completion = (message, finish_reason) =>
  JSON.stringify({ choices: [{ index: 0, message: { role: 'assistant', ...message }, finish_reason }], usage });
const call = { id: 'call_1', type: 'function', function: { name: 'weather', arguments: '{}' } };

const MODELS = JSON.stringify({ object: 'list', data: [{ id: 'caller' }, { id: 'writer' }] });
const ANSWER = completion({ content: 'A short answer.' }, 'stop');
const TOOL_CALL = completion({ content: null, tool_calls: [call] }, 'tool_calls');

const server = createServer({ keepAliveTimeout: 60_000 }, (request, response) => {
  response.setHeader('content-type', 'application/json');
  if (request.method === 'GET') return response.end(MODELS);
  let body = '';
  request.on('data', (chunk) => (body += chunk));
  request.on('end', () =>
    response.end(body.includes('"model":"caller"') && !body.includes('tool_call_id') ? TOOL_CALL : ANSWER),
  );
});
server.listen(0, '127.0.0.1', 4096, () => console.log(`http://127.0.0.1:${server.address().port}\n`));
