/** Shapes follow the types and the Gemini Developer API converters of @google/genai. */

import { demand, halves, onlyFields, type Outcome, PAGE_SIZE, type ProviderApi, SCRIPT } from './provider-api';

const CONFIG_FIELDS = `maxOutputTokens stopSequences temperature topP topK seed responseMimeType responseJsonSchema
  thinkingConfig`;
const SIGNATURES = [SCRIPT.signature, 'skip_thought_signature_validator'];

const error = (code: number, status: string, message: string, details?: object[]): Outcome => ({
  status: code,
  json: { error: { code, message, status, details } },
});
const event = (data: unknown) => `data: ${JSON.stringify(data)}\r\n\r\n`;
const having = (content, field: string) => (content?.parts ?? []).filter((part) => part[field]);

function check(body) {
  onlyFields(body, 'contents systemInstruction tools toolConfig generationConfig');
  onlyFields(body.generationConfig ?? {}, CONFIG_FIELDS);
  demand(body.contents?.length, 'contents is not specified');
  demand(body.contents.at(-1).role === 'user', 'Requests ending with a model turn are not supported.');
  body.contents.forEach((content, index) => {
    demand(['user', 'model'].includes(content.role), 'Please use a valid role: user, model.');
    demand(content.parts.length > 0, 'contents.parts must not be empty.');
    const [call] = having(content, 'functionCall');
    demand(!call || SIGNATURES.includes(call.thoughtSignature), 'Function call is missing a thought_signature');
    const called = having(body.contents[index - 1], 'functionCall').map((part) => part.functionCall.name);
    const answered = having(content, 'functionResponse').map((part) => part.functionResponse.name);
    demand(
      String(called) === String(answered),
      'The number of function response parts must equal that of function call parts',
    );
  });
}

function replyParts(body) {
  const name = body.tools?.[0].functionDeclarations[0].name;
  const calls = name && having(body.contents.at(-1), 'functionResponse').length === 0 ? SCRIPT.calls : [];
  return [
    ...(body.generationConfig?.thinkingConfig?.includeThoughts ? [{ text: SCRIPT.thought, thought: true }] : []),
    ...halves(calls.length ? SCRIPT.preamble : SCRIPT.answer).map((text) => ({ text })),
    ...calls.map((args, index) => ({
      functionCall: { name, args },
      thoughtSignature: index === 0 ? SCRIPT.signature : undefined,
    })),
  ];
}

function response(model: string, parts: object[], isLast: boolean) {
  const counts = {
    cachedContentTokenCount: SCRIPT.cachedTokens,
    candidatesTokenCount: SCRIPT.outputTokens - 10,
    thoughtsTokenCount: 10,
    totalTokenCount: SCRIPT.inputTokens + SCRIPT.outputTokens,
  };
  return {
    candidates: [{ content: { role: 'model', parts }, index: 0, finishReason: isLast ? 'STOP' : undefined }],
    usageMetadata: { promptTokenCount: SCRIPT.inputTokens, ...(isLast && counts) },
    modelVersion: model,
    responseId: 'response1',
  };
}

const overloaded = error(503, 'UNAVAILABLE', 'The model is overloaded. Please try again later.');

export const gemini: ProviderApi = {
  models: ['gemini-3-pro-preview', 'gemini-2.5-pro', 'gemini-2.5-flash'],
  streamError: event(overloaded.json),
  keyOf: (headers) => headers['x-goog-api-key'] as string,
  invalid: (message) => error(400, 'INVALID_ARGUMENT', message),
  fault: (fault) =>
    ({
      bad_key: error(400, 'INVALID_ARGUMENT', 'API key not valid. Please pass a valid API key.', [
        { '@type': 'type.googleapis.com/google.rpc.ErrorInfo', reason: 'API_KEY_INVALID' },
      ]),
      not_found: error(404, 'NOT_FOUND', 'Not found'),
      throttled: error(429, 'RESOURCE_EXHAUSTED', 'Resource has been exhausted', [
        { '@type': 'type.googleapis.com/google.rpc.RetryInfo', retryDelay: '7s' },
      ]),
      overloaded,
      overflow: error(
        400,
        'INVALID_ARGUMENT',
        'The input token count (210000) exceeds the maximum number of tokens allowed (200000).',
      ),
    })[fault],

  list(url, models) {
    if (url.pathname !== '/v1beta/models') return undefined;
    const all = [
      ...models.map((id) => ({
        name: `models/${id}`,
        inputTokenLimit: 1_048_576,
        supportedGenerationMethods: ['generateContent', 'countTokens'],
      })),
      { name: 'models/gemini-embedding-001', inputTokenLimit: 2048, supportedGenerationMethods: ['embedContent'] },
    ];
    const from = Number(url.searchParams.get('pageToken'));
    const to = from + PAGE_SIZE;
    return { json: { models: all.slice(from, to), nextPageToken: to < all.length ? String(to) : undefined } };
  },

  call(url, { body }, models) {
    const [, model, method] = /^\/v1beta\/models\/([^/:]+):(\w+)$/.exec(url.pathname) ?? [];
    if (!models.includes(model)) return undefined;
    check(body.generateContentRequest ? { contents: body.generateContentRequest.contents } : body);
    if (method === 'countTokens') return { json: { totalTokens: SCRIPT.inputTokens } };
    const parts = replyParts(body);
    if (method === 'generateContent') return { json: response(model, parts, true) };
    const chunks = parts.map((part, index) => response(model, [part], index === parts.length - 1));
    return url.searchParams.get('alt') === 'sse' ? { events: chunks.map(event) } : { json: chunks };
  },
};
