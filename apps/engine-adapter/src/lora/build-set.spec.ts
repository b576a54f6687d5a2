import { buildLoraSet } from './build-set';

const listed = (names: string[], at = 't1') =>
  ({ kind: 'listed', adapters: names.map((name) => ({ name, path: `/${name}` })), warnings: ['careful'], at }) as const;

it('is unknown until an engine has answered, and stale after', () => {
  const unknown = buildLoraSet(undefined, { kind: 'unanswered' });
  expect(unknown).toMatchObject({ state: 'unknown', adapters: null, observed_at: null });
  const stale = buildLoraSet(buildLoraSet(unknown, listed(['a'])), { kind: 'unanswered' });
  expect(stale).toMatchObject({ state: 'stale', adapters: [{ name: 'a' }], observed_at: 't1', revision: 3 });
});

it('makes no new revision of the same list', () => {
  const set = buildLoraSet(undefined, listed(['a']));
  expect(buildLoraSet(set, listed(['a'], 't2'))).toBe(set);
});

it('keeps the id and status of an adapter that stays, but not for a new file under its name', () => {
  const set = buildLoraSet(buildLoraSet(undefined, listed(['a', 'b'])), {
    kind: 'marked',
    name: 'b',
    status: 'retired',
  });
  expect(buildLoraSet(set, listed(['c', 'b'])).adapters).toMatchObject([
    { id: 2, status: 'active' },
    { id: 1, status: 'retired' },
  ]);
  const replaced = buildLoraSet(set, { ...listed([]), adapters: [{ name: 'b', path: '/other' }] });
  expect(replaced.adapters).toMatchObject([{ id: 2, status: 'active' }]);
});

it('warns only where there are adapters', () => {
  expect([[], ['a']].map((names) => buildLoraSet(undefined, listed(names)).warnings)).toEqual([[], ['careful']]);
});
