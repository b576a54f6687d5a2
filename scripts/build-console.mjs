// Bundles the console with its libraries, so that the page needs nothing from outside.
import { build } from 'esbuild';
import { join } from 'node:path';

export function buildConsole(outdir) {
  return build({
    absWorkingDir: join(import.meta.dirname, '../apps/console/src'),
    entryPoints: ['main.tsx', 'main.css', 'index.html', 'icon.svg'],
    loader: { '.html': 'copy', '.svg': 'copy' },
    outdir,
    bundle: true,
    minify: true,
    format: 'esm',
    target: 'es2023',
    logLevel: 'warning',
  });
}
