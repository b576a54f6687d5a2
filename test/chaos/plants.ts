import { REPOSITORY_ROOT, type Sandbox } from '@turnout/test-support';
import { cpSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

export interface Plant {
  /** The check that must notice. */
  check: string;
  find: RegExp;
  put: string;
}

/** Bugs to put into a copy of the built product, to show that the checks can fail. */
export const PLANTS: Record<string, Plant> = {};

/** Copies the built product, with the bug if one is named, and returns the copy's command. */
export function copyProduct(sandbox: Sandbox, plantName?: string): string {
  const dir = sandbox.dir();
  cpSync(join(REPOSITORY_ROOT, 'dist'), dir, { recursive: true });
  symlinkSync(join(REPOSITORY_ROOT, 'node_modules'), join(dir, 'node_modules'));
  if (plantName) {
    const { find, put } = PLANTS[plantName];
    const bundles = readdirSync(dir).filter((name) => name.endsWith('.js'));
    const paths = bundles.map((name) => join(dir, name)).filter((path) => find.test(readFileSync(path, 'utf8')));
    if (paths.length === 0) throw new Error(`the product no longer has ${find}; mend the plant ${plantName}`);
    for (const path of paths) writeFileSync(path, readFileSync(path, 'utf8').replace(find, put));
  }
  return join(dir, 'turnout.js');
}
