import { parseSince, Selection } from './selection';

const event = (type, data = {}) => ({ type: `turnout.${type}`, data });
const NOW_MS = Date.parse('2026-02-01T12:00:00Z');

it.each([
  [['request'], 'events.request.*', ['request.completed', 'request.failed']],
  [['turnout.worker.added'], 'events.worker.added', ['worker.added']],
  [['*.failed'], 'events.*.failed', ['request.failed', 'replay.failed']],
  [['worker,replay', 'request.failed'], 'events.>', ['request.failed', 'worker.added', 'replay.failed']],
])('selects the types %j', (type, subject, expected) => {
  const selection = new Selection({ type });
  const types = ['request.completed', 'request.failed', 'worker.added', 'replay.failed'];
  expect([selection.subject, types.filter((name) => selection.includes(event(name)))]).toEqual([subject, expected]);
});

it.each(['requests', 'worker.failed', 'request.failed.x', '', '>'])('refuses the type "%s"', (type) => {
  expect(() => new Selection({ type: [type] })).toThrow(/matches no event; there are request.\{completed/);
});

it('needs every given field to match, and skips what is no event', () => {
  const selection = new Selection({ tenant: 'a', worker: 'w' });
  const candidates = [{ tenant: 'a', worker_id: 'w' }, { tenant: 'a' }, { tenant: 'b', worker_id: 'w' }, null];
  const included = candidates.map((data) => selection.includes(event('request.failed', data)));
  expect([...included, selection.includes(undefined)]).toEqual([true, false, false, false, false]);
});

it.each([
  ['90s', '2026-02-01T11:58:30Z'],
  ['1.5h', '2026-02-01T10:30:00Z'],
  ['2026-01-31', '2026-01-31T00:00:00Z'],
  ['2026-01-31T09:00:00+02:00', '2026-01-31T07:00:00Z'],
  ['999999999999d', '1970-01-01T00:00:00Z'],
])('reads --since %s', (text, expected) => expect(parseSince(text, NOW_MS)).toEqual(new Date(expected)));

it.each(['5', '2026-01-31T09:00:00', '2026-02-30', '2027-01-01'])('refuses --since %s', (text) => {
  expect(() => parseSince(text, NOW_MS)).toThrow(/^--since/);
});
