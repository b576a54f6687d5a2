import { messageOf, UsageError } from '@turnout/protocol';
import { createWriteStream } from 'node:fs';
import { access, constants, mkdir, realpath, rename, stat } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { createGzip } from 'node:zlib';

import { withScratchFolder } from './scratch-folder';

/** Streams text to a file that appears whole or not at all, gzipped if its name says so. */
export async function writeWhole(path: string, text: Iterable<string> | AsyncIterable<string>): Promise<void> {
  const write = (to: string): Promise<void> =>
    path.endsWith('.gz') ? pipeline(text, createGzip(), createWriteStream(to)) : pipeline(text, createWriteStream(to));
  try {
    const existing = await stat(path).catch(() => undefined);
    // A device or a pipe must be written to, not replaced.
    if (existing && !existing.isFile()) return await write(path);
    const target = existing ? await realpath(path) : path;
    await mkdir(dirname(target), { recursive: true });
    await withScratchFolder(dirname(target), async (folder) => {
      await write(join(folder, basename(target)));
      await rename(join(folder, basename(target)), target);
    });
  } catch (error) {
    throw new UsageError(`cannot write ${path}: ${messageOf(error)}`, { cause: error });
  }
}

/** Checks that a folder can be made or written to, without making it: a failed run leaves nothing behind. */
export async function checkFolder(path: string): Promise<void> {
  const existing = await stat(path).catch(() => undefined);
  if (!existing) return checkFolder(dirname(resolve(path)));
  if (!existing.isDirectory()) throw new UsageError(`cannot write into ${path}: it is not a folder`);
  await access(path, constants.W_OK).catch((error: unknown) => {
    throw new UsageError(`cannot write into ${path}: ${messageOf(error)}`);
  });
}
