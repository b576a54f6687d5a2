// Bundles the command, its worker threads and the console into dist/.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { buildConsole } from './build-console.mjs';
import { bundle, root, threadEntries } from './bundle.mjs';

rmSync(join(root, 'dist'), { recursive: true, force: true });
await bundle({
  entryPoints: [{ in: 'apps/cli/src/main.ts', out: 'turnout' }, ...threadEntries('apps')],
  outdir: 'dist',
});
await buildConsole(join(root, 'dist/console'));
