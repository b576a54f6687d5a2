import { REPOSITORY_ROOT, useSandbox } from '@turnout/test-support';
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { copyProduct, PLANTS } from '../chaos/plants';

const sandbox = useSandbox();

const codeIn = (dir) =>
  readdirSync(dir)
    .filter((name) => name.endsWith('.js'))
    .map((name) => readFileSync(join(dir, name), 'utf8'))
    .join('');

// CI runs the fault harness without plants, so a renamed variable would leave one useless unseen.
it.each(Object.keys(PLANTS))('can plant %s in the built product', (name) => {
  const planted = codeIn(dirname(copyProduct(sandbox, [name])));
  expect(planted === codeIn(join(REPOSITORY_ROOT, 'dist'))).toBe(false);
});
