// Bundles the command, its worker threads, the package's exports and the console into dist/.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { buildConsole } from './build-console.mjs';
import { bundle, exportEntries, root, threadEntries } from './bundle.mjs';

rmSync(join(root, 'dist'), { recursive: true, force: true });
await bundle({
  entryPoints: [{ in: 'apps/cli/src/main.ts', out: 'turnout' }, ...threadEntries('apps')],
  outdir: 'dist',
});
// No Nest is in these, so they do without the slower transform.
await bundle({ entryPoints: exportEntries, outdir: 'dist', banner: {}, plugins: [] });
await buildConsole(join(root, 'dist/console'));
