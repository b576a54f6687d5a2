// Writes the declarations of the package's exports into types/. It takes seconds, so only packing and installing do it.
import { join } from 'node:path';
import { rollup } from 'rollup';
import { dts } from 'rollup-plugin-dts';
import { exportEntries, root } from './bundle.mjs';

const declarations = await rollup({
  input: Object.fromEntries(exportEntries.map((entry) => [entry.out, join(root, entry.in)])),
  external: [/^node:/],
  plugins: [dts({ tsconfig: join(root, 'tsconfig.json'), compilerOptions: { incremental: false } })],
});
await declarations.write({ dir: join(root, 'types'), chunkFileNames: 'shared.d.ts' });
