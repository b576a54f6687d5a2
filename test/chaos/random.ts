import { hash } from 'node:crypto';

/** Choices that depend on nothing but the name. */
export class Random {
  private draws = 0;

  constructor(private readonly name: string) {}

  /** From `least` up to, but without, `limit`. */
  int(least: number, limit: number): number {
    return least + (hash('sha256', `${this.name} ${this.draws++}`, 'buffer').readUInt32BE() % (limit - least));
  }

  chance(percent: number): boolean {
    return this.int(0, 100) < percent;
  }

  shuffled<T>(items: readonly T[]): T[] {
    const left = [...items];
    return items.map(() => left.splice(this.int(0, left.length), 1)[0]);
  }
}
