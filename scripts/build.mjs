// Bundles the command, and each `*.thread.ts` worker-thread entry, into dist/. Packages stay external.
import { transformFile } from '@swc/core';
import { build } from 'esbuild';
import { readdirSync, rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import { buildConsole } from './build-console.mjs';

const root = join(import.meta.dirname, '..');

// esbuild cannot emit the decorator metadata that Nest injects by.
const swc = {
  name: 'swc',
  setup(bundler) {
    bundler.onLoad({ filter: /\.ts$/ }, async ({ path }) => ({
      contents: (await transformFile(path, { cwd: root })).code,
    }));
  },
};

const threads = readdirSync(join(root, 'apps'), { recursive: true })
  .filter((path) => path.endsWith('.thread.ts'))
  .map((path) => ({ in: join('apps', path), out: basename(path, '.ts') }));

rmSync(join(root, 'dist'), { recursive: true, force: true });
await build({
  absWorkingDir: root,
  entryPoints: [{ in: 'apps/cli/src/main.ts', out: 'turnout' }, ...threads],
  outdir: 'dist',
  bundle: true,
  platform: 'node',
  target: 'node20',
  format: 'cjs',
  packages: 'external',
  banner: { js: '#!/usr/bin/env node' },
  plugins: [swc],
  logLevel: 'warning',
});
await buildConsole(join(root, 'dist/console'));
