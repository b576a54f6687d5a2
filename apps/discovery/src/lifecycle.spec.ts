import { nextStatus } from './lifecycle';

const thresholds = { health_failure_threshold: 3, health_success_threshold: 2 };

it.each([
  ['pending', true, 1, 'ready'],
  ['pending', false, 29, 'pending'],
  ['pending', false, 30, 'failed'],
  ['ready', false, 2, 'ready'],
  ['ready', false, 3, 'not_ready'],
  ['not_ready', false, 11, 'not_ready'],
  ['not_ready', false, 12, 'failed'],
  ['not_ready', true, 1, 'not_ready'],
  ['failed', false, 1, 'failed'],
  ['failed', true, 2, 'ready'],
  ['draining', true, 2, 'draining'],
])('takes %s, passing %s for %i probes, to %s', (status, passing, streak, expected) => {
  expect(nextStatus(status, { passing, streak }, thresholds)).toBe(expected);
});
