import { joinPath } from './addressing';

test.each([
  ['', '/v1beta/models', 'gemini', '/v1beta/models'],
  ['/v1beta', '/v1beta/models', 'gemini', '/v1beta/models'],
  ['/v1beta/openai', '/v1/chat/completions', 'openai', '/v1beta/openai/chat/completions'],
  ['/api/paas/v4', '/v1/models', 'openai', '/api/paas/v4/models'],
  ['/openai', '/v1/models', 'openai', '/openai/v1/models'],
  ['/v2', '/v1/models', undefined, '/v2/v1/models'],
] as const)('%s and %s on %s give %s', (base, path, provider, joined) => {
  expect(joinPath(base, path, provider)).toBe(joined);
});
