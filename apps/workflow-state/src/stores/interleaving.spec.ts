import fc from 'fast-check';
import { chargeFor } from './budget';
import { IS_SHARED } from '../open-store';
import { BACKENDS, claim, LEASE_MS, pause, type Rig, TTL_MS, useRigs } from './testing/rigs';

const SEED = Number(process.env.SEED ?? 20_261_225);
const BUDGET = 12_800;
const RESERVED = BUDGET / 32;

/** What the store should hold, worked out from scratch after each action. */
class Oracle {
  readonly entries = new Map();
  readonly ids: string[] = [];
  readonly leases: ReturnType<typeof claim>[] = [];
  readonly seen = new Set<string>();

  constructor(private readonly rig: Rig) {}

  get usage() {
    const all = [...this.entries.values()];
    const replies = all.filter((entry) => entry.digest).length;
    const bytes = all.reduce((sum, entry) => sum + chargeFor(entry.payload) + (entry.claim?.reserved ?? 0), 0);
    return { pauses: all.length - replies, replies, bytes };
  }

  private holder = (entry) => (entry?.claim?.untilMs > this.rig.nowMs ? entry.claim.token : undefined);
  private live = (entry) => entry && (entry.expiresMs > this.rig.nowMs || this.holder(entry));
  private add = ({ id, state }) => this.entries.set(id, { payload: state, expiresMs: this.rig.nowMs + TTL_MS });
  /** Recent ones are the likeliest to matter. */
  private pick = (list, n) => list[list.length - 1 - (n % list.length)];

  private newPause(size) {
    this.ids.push(`p${this.ids.length}`);
    return pause(this.ids.at(-1), `${this.ids.at(-1)}${'s'.repeat(size)}`);
  }

  private check(action, actual, expected) {
    expect(actual).toEqual(expected);
    this.seen.add(`${action} ${expected.outcome ?? expected}`);
  }

  async create({ size }) {
    const made = this.newPause(size);
    const { pauses, bytes } = this.usage;
    const fits = pauses < 5 && bytes + (pauses * BUDGET) / 16 + chargeFor(made.state) <= (BUDGET * 7) / 8;
    this.check('create', await this.rig.store.create(made), fits ? 'stored' : 'full');
    if (fits) this.add(made);
  }

  async claim({ n, flag }) {
    const lease = claim(this.pick(this.ids, n), `t${this.leases.length}`, `results ${flag}`);
    const entry = this.entries.get(lease.id);
    let expected: object = { outcome: 'claimed', state: entry?.payload, lease_ms: LEASE_MS };
    if (!this.live(entry)) expected = { outcome: 'not_found' };
    else if (entry.digest === lease.digest) expected = { outcome: 'replayed', reply: entry.payload };
    else if (entry.digest) expected = { outcome: 'conflict' };
    else if (this.holder(entry)) expected = { outcome: 'busy' };
    else {
      entry.claim = undefined;
      const reserved = Math.min(RESERVED, BUDGET - this.usage.bytes);
      entry.claim = { token: lease.token, untilMs: this.rig.nowMs + LEASE_MS, reserved };
      this.leases.push(lease);
    }
    this.check('claim', await this.rig.store.claim(lease), expected);
  }

  /** Any past claimant may try: one that is live, one that froze, or one that retries. */
  async settle({ n, size, flag }) {
    const lease = this.pick(this.leases, n);
    const entry = this.entries.get(lease.id);
    const [reply, next] = [`${lease.token}${'r'.repeat(size)}`, flag ? this.newPause(size) : undefined];
    let expected = entry?.settledBy === lease.token ? 'stored' : 'lost';
    if (this.holder(entry) === lease.token) {
      const others = this.usage.bytes - chargeFor(entry.payload) - entry.claim.reserved;
      expected = others + chargeFor(reply) + (next ? chargeFor(next.state) : 0) > BUDGET ? 'full' : 'stored';
      const settled = {
        payload: reply,
        digest: lease.digest,
        settledBy: lease.token,
        expiresMs: this.rig.nowMs + TTL_MS,
      };
      if (expected === 'stored') this.entries.set(lease.id, settled);
      if (expected === 'stored' && next) this.add(next);
    }
    this.check('settle', await this.rig.store.settle({ ...lease, reply, next }), expected);
  }

  async renew({ n }) {
    const lease = this.pick(this.leases, n);
    const entry = this.entries.get(lease.id);
    const held = this.holder(entry) === lease.token;
    this.check('renew', await this.rig.store.renew(lease), held);
    if (held) entry.claim.untilMs = this.rig.nowMs + LEASE_MS;
  }

  async release({ n }) {
    const lease = this.pick(this.leases, n);
    await this.rig.store.release(lease);
    if (this.entries.get(lease.id)?.claim?.token === lease.token) this.entries.get(lease.id).claim = undefined;
  }

  async delete({ n }) {
    const id = this.pick(this.ids, n);
    const isPause = Boolean(this.live(this.entries.get(id))) && !this.entries.get(id).digest;
    this.check('delete', Boolean(await this.rig.store.delete(id)), isPause);
    if (isPause) this.entries.delete(id);
  }

  /** A claimant crashes by doing nothing more while time passes. */
  async wait({ n }) {
    this.rig.nowMs += [LEASE_MS / 2, LEASE_MS, TTL_MS - LEASE_MS / 2][n % 3];
  }

  async sweep() {
    const expired = [];
    for (const [id, entry] of this.entries) {
      if (!this.holder(entry)) entry.claim = undefined;
      if (this.live(entry)) continue;
      this.entries.delete(id);
      if (!entry.digest) expired.push(id);
    }
    expect((await this.rig.store.sweep(1000)).expired.map(({ id }) => id).sort()).toEqual(expired.sort());
    if (expired.length > 0) this.seen.add('expired');
  }

  async restart() {
    if (this.rig.backend === 'memory') return;
    await this.rig.open();
    if (!IS_SHARED[this.rig.backend]) for (const entry of this.entries.values()) entry.claim = undefined;
  }
}

const WEIGHTS = { create: 4, claim: 6, settle: 5, renew: 1, release: 1, delete: 1, wait: 2, sweep: 1, restart: 1 };
const action = fc.record({
  name: fc.constantFrom(...Object.entries(WEIGHTS).flatMap(([name, weight]) => Array(weight).fill(name))),
  n: fc.nat(2),
  size: fc.nat(3000),
  flag: fc.boolean(),
});

describe.each(BACKENDS)('the %s store', (backend) => {
  const newRig = useRigs(backend);

  it('commits one reply a pause and keeps its budget right, whatever the order of events', async () => {
    const seen = new Set<string>();
    const property = fc.asyncProperty(fc.array(action, { minLength: 40, maxLength: 60 }), async (actions) => {
      const rig = await newRig();
      Object.assign(rig.limits, { max_total_bytes: BUDGET, max_entries: 5 });
      const oracle = new Oracle(rig);
      await oracle.create({ size: 1 });
      await oracle.claim({ n: 0, flag: true });
      for (const step of actions) {
        await oracle[step.name](step);
        expect(await rig.store.usage()).toEqual(oracle.usage);
        expect(oracle.usage.bytes).toBeLessThanOrEqual(BUDGET);
      }
      for (const ending of oracle.seen) seen.add(ending);
    });
    await fc.assert(property, { seed: SEED, numRuns: 30 });
    const rare = [
      'create full',
      'settle full',
      'settle lost',
      'claim busy',
      'claim replayed',
      'claim conflict',
      'expired',
    ];
    expect([...seen]).toEqual(expect.arrayContaining(rare));
  });
});
