import type { EngineLoadReport } from '@turnout/protocol';
import parse from 'parse-prometheus-text-format';
import type { Engine } from './runtime';

export interface Sample {
  readonly value: number;
  readonly labels: Readonly<Record<string, string>>;
}

/** The named gauges of a Prometheus page. An engine gives one sample for each of its ranks. */
class Gauges {
  private readonly samplesByName = new Map<string, Sample[]>();

  constructor(page: string, names: readonly string[]) {
    // Most of a page is histograms, and a large fleet is scraped hundreds of times a second.
    const lines = page.split('\n').filter((line) => names.some((name) => line.startsWith(name)));
    // The parser drops a last line that has no line end.
    for (const { name, metrics } of parse(`${lines.join('\n')}\n`)) {
      const samples = metrics.map(({ value, labels = {} }) => ({ value: Number(value), labels }));
      this.samplesByName.set(name, [
        ...this.samples(name),
        ...samples.filter(({ value }) => value >= 0 && value < Infinity),
      ]);
    }
  }

  samples(name: string): Sample[] {
    return this.samplesByName.get(name) ?? [];
  }

  sum(name: string, counts: (sample: Sample) => boolean = () => true): number | undefined {
    const samples = this.samples(name).filter(counts);
    return samples.length === 0 ? undefined : samples.reduce((sum, { value }) => sum + value, 0);
  }

  max(name: string): number | undefined {
    const values = this.samples(name).map(({ value }) => value);
    return values.length === 0 ? undefined : values.reduce((a, b) => Math.max(a, b));
  }
}

/** An engine that has its metrics turned off gives no gauges. */
export async function scrape({ client, signal }: Engine, path: string, names: object): Promise<Gauges> {
  const { status, text } = await client.get(path, signal);
  return new Gauges(status === 200 ? text : '', Object.values(names) as string[]);
}

export function loadIfAny(load: EngineLoadReport): EngineLoadReport | undefined {
  return Object.values(load).some((value) => value !== undefined) ? load : undefined;
}
