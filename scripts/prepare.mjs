// Builds on install. A global install from git runs this without the development dependencies.
import { execSync } from 'node:child_process';
import { existsSync } from 'node:fs';

if (!existsSync('node_modules/esbuild')) {
  execSync('npm ci --global=false --prefix . --include=dev --ignore-scripts', { stdio: ['ignore', 2, 2] });
}
await import('./build.mjs');
await import('./build-declarations.mjs');
