import { REPOSITORY_ROOT, type Sandbox, type Service } from '@turnout/test-support';
import parsePage from 'parse-prometheus-text-format';
import { join } from 'node:path';
import { stringify } from 'yaml';

export const ALERTS_FILE = join(REPOSITORY_ROOT, 'deploy/prometheus/alerts.yaml');
const MINUTES = 20;

export interface Sample {
  name: string;
  /** As written, with the `instance` that Prometheus would add. */
  labels: string;
  value: string;
  counts: boolean;
}

export const scrape = async (service: Service) => (await fetch(`${service.metricsUrl}/metrics`)).text();

export async function samplesOf(services: Record<string, Service>): Promise<Sample[]> {
  const samples = Object.entries(services).map(async ([instance, service]) => {
    const page = await scrape(service);
    const gauges = parsePage(page).flatMap(({ name, type }) => (type === 'GAUGE' ? [name] : []));
    return [...page.matchAll(/^(\w+)(?:\{(.*)\})? (\d\S*)$/gm)].map(([, name, labels = '', value]) => ({
      name,
      labels: `instance="${instance}",${labels}`,
      value,
      counts: !gauges.includes(name),
    }));
  });
  return (await Promise.all(samples)).flat();
}

/** Rejects with promtool's own words. */
export async function promtool(sandbox: Sandbox, args: string, file: string): Promise<void> {
  const program = sandbox.spawn('sh', ['-c', `promtool ${args} "$0"`, file]);
  if ((await program.exited) !== 0) throw new Error(program.output);
}

/**
 * Has promtool evaluate expressions, and the shipped alerts, over twenty minutes in which gauges stay as scraped.
 * With `traffic`, counters grow each minute by what they had counted.
 */
export function expectResults(sandbox: Sandbox, samples: Sample[], expressions: string[], { traffic = true } = {}) {
  const input_series = samples.map(({ name, labels, value, counts }) => ({
    series: `${name}{${labels}}`,
    values: `${value}+${counts && traffic ? value : 0}x${MINUTES}`,
  }));
  const promql_expr_test = expressions.map((expression) => ({
    expr: `count(${expression}) > bool 0`,
    eval_time: `${MINUTES}m`,
    exp_samples: [{ labels: '{}', value: 1 }],
  }));
  const tests = [{ interval: '1m', input_series, promql_expr_test }];
  return promtool(sandbox, 'test rules', sandbox.file('rules.yaml', stringify({ rule_files: [ALERTS_FILE], tests })));
}
