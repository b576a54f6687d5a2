import { IS_SHARED } from '../open-store';
import { ENTRY_OVERHEAD_BYTES } from './budget';
import { BACKENDS, claim, LEASE_MS, pause, type Rig, TTL_MS, useRigs } from './testing/rigs';

/** A payload that is charged exactly `bytes`. */
const sized = (bytes: number) => 'x'.repeat(bytes - ENTRY_OVERHEAD_BYTES);
const RESERVED = 1000;

describe.each(BACKENDS)('the %s store', (backend) => {
  const newRig = useRigs(backend);
  let rig: Rig;
  beforeEach(async () => void (rig = await newRig()));
  const outcome = async (...args: Parameters<typeof claim>) => (await rig.store.claim(claim(...args))).outcome;
  const bytes = async () => (await rig.store.usage()).bytes;

  it('gives a pause to one of many claimants, and its reply to the rest', async () => {
    const { store } = rig;
    await store.create(pause('a', '你好 "state"\n'));
    const results = await Promise.all(Array.from({ length: 20 }, (_, n) => store.claim(claim('a', `t${n}`))));
    expect(results[0]).toEqual({ outcome: 'claimed', state: '你好 "state"\n', lease_ms: LEASE_MS });
    expect(results.slice(1)).toEqual(Array(19).fill({ outcome: 'busy' }));
    expect(await store.settle({ ...claim('a', 't1'), reply: 'usurper' })).toBe('lost');
    expect(await store.settle({ ...claim('a', 't0'), reply: 'reply', next: pause('b') })).toBe('stored');
    expect(await store.claim(claim('a', 't1'))).toEqual({ outcome: 'replayed', reply: 'reply' });
    expect([await outcome('a', 't1', 'other results'), await outcome('b')]).toEqual(['conflict', 'claimed']);
  });

  it('takes a repeated call as the same call', async () => {
    const settlement = { ...claim('a'), reply: sized(600), next: pause('b', sized(700)) };
    for (let sent = 0; sent < 2; sent++) expect(await rig.store.create(pause('a'))).toBe('stored');
    for (let sent = 0; sent < 2; sent++) expect(await outcome('a')).toBe('claimed');
    for (let sent = 0; sent < 2; sent++) expect(await rig.store.settle(settlement)).toBe('stored');
    await rig.store.release(claim('a'));
    expect(await rig.store.usage()).toEqual({ pauses: 1, replies: 1, bytes: 1300 });
  });

  it("hides a pause from other tenants, and from no tenant's key", async () => {
    await rig.store.create(pause('a', 'state', 'acme'));
    for (const tenant of ['other', null]) {
      expect(await outcome('a', 't', 'd', tenant)).toBe('not_found');
      expect(await rig.store.peek('a', tenant)).toBeUndefined();
    }
    expect(await rig.store.peek('a', 'acme')).toEqual(pause('a', '', 'acme').label);
    expect(await outcome('a', 't', 'd', 'acme')).toBe('claimed');
  });

  it('fences out a claimant whose lease lapsed', async () => {
    await rig.store.create(pause('a'));
    await outcome('a', 'old');
    rig.nowMs += LEASE_MS - 1;
    expect(await rig.store.renew(claim('a', 'old'))).toBe(true);
    rig.nowMs += LEASE_MS - 1;
    expect(await outcome('a', 'new')).toBe('busy');
    rig.nowMs += 1;
    expect(await rig.store.renew(claim('a', 'old'))).toBe(false);
    expect(await outcome('a', 'new')).toBe('claimed');
    await rig.store.release(claim('a', 'old'));
    expect(await rig.store.settle({ ...claim('a', 'old'), reply: 'late' })).toBe('lost');
    expect(await rig.store.settle({ ...claim('a', 'new'), reply: 'reply' })).toBe('stored');
  });

  it('expires a pause at its TTL or the end of its run, but not under a claim', async () => {
    for (const made of [pause('a'), pause('b'), { ...pause('c'), lifetime_ms: 5 }]) await rig.store.create(made);
    const swept = async () => (await rig.store.sweep(10)).expired.map(({ id }) => id);
    rig.nowMs += TTL_MS - 1;
    expect(await swept()).toEqual(['c']);
    await outcome('b');
    rig.nowMs += 1;
    expect(await outcome('a')).toBe('not_found');
    expect(await swept()).toEqual(['a']);
    expect(await rig.store.settle({ ...claim('b'), reply: 'reply' })).toBe('stored');
    rig.nowMs += TTL_MS;
    expect(await swept()).toEqual([]);
    expect(await rig.store.usage()).toEqual({ pauses: 0, replies: 0, bytes: 0 });
  });

  it('measures a state in bytes', async () => {
    expect(await rig.store.create(pause('a', 'é'.repeat(2000)))).toBe('stored');
    const tooLarge = pause('b', `${'é'.repeat(2000)}x`);
    expect(await rig.store.create(tooLarge)).toBe('too_large');
    await outcome('a');
    expect(await rig.store.settle({ ...claim('a'), reply: '', next: tooLarge })).toBe('too_large');
  });

  it('fills to the byte under concurrent pauses, evicts none, and lets them finish', async () => {
    const results = await Promise.all(
      Array.from({ length: 50 }, (_, n) => rig.store.create(pause(`p${n}`, sized(1000)))),
    );
    // Ten pauses and the headroom of nine make seven eighths of the budget.
    expect(results).toEqual([...Array(10).fill('stored'), ...Array(40).fill('full')]);
    const [first, ...rest] = (await rig.store.list(0, 100)).map(({ id }) => id);
    expect(await Promise.all([first, ...rest].map((id) => outcome(id)))).toEqual(Array(10).fill('claimed'));
    const settle = (id, size) => rig.store.settle({ ...claim(id), reply: sized(size) });
    const unreserved = 32_000 - 9 * (1000 + RESERVED);
    expect([await settle(first, unreserved + 1), await settle(first, unreserved)]).toEqual(['full', 'stored']);
    expect(await Promise.all(rest.map((id) => settle(id, 1000 + RESERVED + 1)))).toEqual(Array(9).fill('full'));
    expect(await Promise.all(rest.map((id) => settle(id, 1000 + RESERVED)))).toEqual(Array(9).fill('stored'));
    expect(await rig.store.usage()).toEqual({ pauses: 0, replies: 10, bytes: 32_000 });
  });

  it('counts only pauses as entries, and lets a run pause again at the limit', async () => {
    rig.limits.max_entries = 1;
    expect(await Promise.all([pause('a'), pause('b')].map((made) => rig.store.create(made)))).toEqual([
      'stored',
      'full',
    ]);
    await outcome('a');
    expect(await rig.store.settle({ ...claim('a'), reply: '', next: pause('c') })).toBe('stored');
    await rig.store.delete('c');
    expect(await rig.store.create(pause('b'))).toBe('stored');
  });

  it('frees the room of a released, lapsed, deleted or cleared claim', async () => {
    await rig.store.create(pause('a', sized(600)));
    const lapse = () => ((rig.nowMs += LEASE_MS), rig.store.sweep(10));
    for (const end of [() => rig.store.release(claim('a')), lapse]) {
      await outcome('a');
      expect(await bytes()).toBe(600 + RESERVED);
      await end();
      expect(await bytes()).toBe(600);
    }
    for (const end of [() => rig.store.delete('a'), () => rig.store.clear()]) {
      await rig.store.create(pause('a'));
      await outcome('a');
      await end();
      expect([await bytes(), await rig.store.settle({ ...claim('a'), reply: '' })]).toEqual([0, 'lost']);
    }
  });

  it('lists pauses oldest first, and sweeps in batches', async () => {
    for (const id of ['c', 'a', 'b']) await rig.store.create(((rig.nowMs += 1), pause(id, sized(600))));
    await outcome('a');
    const times = { created_at_ms: rig.nowMs - 1, expires_at_ms: rig.nowMs - 1 + TTL_MS };
    expect(await rig.store.list(1, 1)).toEqual([
      { id: 'a', label: pause('a').label, bytes: 600, claimed: true, ...times },
    ]);
    rig.nowMs += TTL_MS;
    const sweeps = [await rig.store.sweep(2), await rig.store.sweep(2)];
    expect(sweeps.map(({ expired, more }) => [expired.length, more])).toEqual([
      [2, true],
      [1, false],
    ]);
  });

  it('has the same identity after a restart only if replicas can share it', async () => {
    const before = await rig.store.identity();
    await rig.open();
    expect((await rig.store.identity()) === before).toBe(IS_SHARED[backend]);
  });
});
