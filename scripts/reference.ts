// Writes docs/reference.md from the code. With --check it fails instead when that page has drifted.
import { configKeys } from '@turnout/config';
import { ERROR_KINDS } from '@turnout/protocol';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { format } from 'prettier';

const ROOT = join(__dirname, '..');
const PAGE = join(ROOT, 'docs/reference.md');
const METRIC = /metrics\.(counter|gauge|histogram)\(\s*'(\w+)',\s*(['"])(.+?)\3/g;

const cell = (text: string): string => text.replaceAll(/[|*<]/g, '\\$&');
const table = (head: string[], rows: string[][]): string =>
  [head, head.map(() => '-'), ...rows].map((row) => `| ${row.join(' | ')} |`).join('\n');

function settings(): string[][] {
  return configKeys().map(({ path, schema, flag }) => {
    const shown =
      typeof schema.default === 'object' || schema.default === undefined ? '' : `\`${String(schema.default)}\``;
    const choices = schema.enum ? ` (${schema.enum.join(', ')})` : '';
    const meaning = `${schema.description?.replace(/\.$/, '') ?? ''}${choices}${flag ? '' : '. File only'}`;
    return [`\`${path.join('.')}\``, shown, cell(meaning)];
  });
}

function metrics(): string[][] {
  const source = ['apps', 'libs']
    .flatMap((dir) => readdirSync(join(ROOT, dir), { recursive: true }).map((path) => join(ROOT, dir, String(path))))
    .filter((path) => path.endsWith('.ts') && !path.endsWith('.spec.ts'))
    .map((path) => readFileSync(path, 'utf8'))
    .join('\n');
  const rows = [...source.matchAll(METRIC)].map(([, type, name, , help]) => [`\`turnout_${name}\``, type, cell(help)]);
  if (rows.length !== source.match(/metrics\.(counter|gauge|histogram)\(/g)?.length) {
    throw new Error("every metric's name and help must be written in place, as plain strings");
  }
  return rows.sort();
}

async function main(): Promise<void> {
  const errors = Object.entries(ERROR_KINDS).map(([code, { status, curable }]) => [
    `\`${code}\``,
    String(status),
    curable ? 'yes' : 'no',
  ]);
  const text = [
    '# Reference',
    '`npm run reference` writes this page from the code.',
    '## Settings',
    'The flag of `policy` is `--policy`, and that of `workflow_state.ttl_secs` is `--workflow-state-ttl-secs`. See [configuration](configuration.md).',
    table(['Key', 'Default', 'Meaning'], settings()),
    '## Metrics',
    table(['Name', 'Type', 'Meaning'], metrics()),
    '## Errors',
    table(['Code', 'Status', 'A retry can cure it'], errors),
  ].join('\n\n');
  const page = await format(text, { parser: 'markdown' });
  if (!process.argv.includes('--check')) return writeFileSync(PAGE, page);
  if (readFileSync(PAGE, 'utf8') !== page) throw new Error('docs/reference.md is out of date; run `npm run reference`');
}

void main();
