import { why } from './why';

const worker = (worker_id, fields = {}) => ({ worker_id, cached_tokens: 0, requests: 0, queued_tokens: 0, ...fields });
const explain = (decision, fields = {}) =>
  why(
    {
      attempts: 1,
      decision: decision && {
        ...{ policy: 'least_wait', reason: 'lowest_score', pool_size: 3, input_tokens: 1000 },
        ...{ chosen: worker('a', { score: 1 }), runner_up: worker('b', { score: 2 }), ...decision },
      },
      ...fields,
    },
    (id) => `worker-${id}`,
  );

it.each([
  [{ chosen: worker('a', { cached_tokens: 960, score: 1 }) }, 'Shortest expected wait: held 96% of the prompt, idle.'],
  [
    { holder: worker('c', { cached_tokens: 900, requests: 7, queued_tokens: 12_000 }) },
    'Shortest expected wait: nothing cached, idle. Passed over worker-c: held 90% of the prompt, 7 running, 12,000 tokens queued.',
  ],
  [{ runner_up: worker('b', { score: 1 }) }, 'A tie, so the least used: nothing cached, idle.'],
  [{ runner_up: undefined }, 'The only eligible worker: nothing cached, idle.'],
  [{ pool_size: 1, reason: 'turn', input_tokens: 0 }, 'The only ready worker: nothing cached, idle.'],
  [{ reason: 'from_a_newer_release' }, 'from_a_newer_release: nothing cached, idle.'],
])('explains %j', (decision, sentence) => expect(explain(decision)).toBe(sentence));

it('tells of retries, fallbacks and refusals', () => {
  expect(explain({ reason: 'turn' }, { attempts: 2, fallback_from: 'big', fallback_reason: 'throttled' })).toBe(
    'Its turn: nothing cached, idle. Attempt 2. Fell back from big (throttled).',
  );
  expect(explain(null, { error_code: 'queue_full' })).toBe('No worker took it: queue_full.');
});
