import { rankAdapters } from '.';

it('spreads workers over adapters, and moves only those of an adapter that is lost', () => {
  const workers = Array.from({ length: 300 }, (_, index) => `w${index}`);
  const owners = (adapters) => workers.map((id) => rankAdapters(id, adapters)[0]);
  const [before, after] = [owners(['a', 'b', 'c']), owners(['b', 'a'])];
  for (const name of ['a', 'b', 'c']) expect(before.filter((owner) => owner === name).length).toBeGreaterThan(70);
  expect(before.filter((owner, index) => owner !== 'c' && owner !== after[index])).toEqual([]);
});
