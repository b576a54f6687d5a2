import type { JetStreamManager, ObjectInfo, ObjectStore } from 'nats';
import { Readable } from 'node:stream';

const chunkSubject = ({ bucket, nuid }: ObjectInfo): string => `$O.${bucket}.C.${nuid}`;

/**
 * An object without all its chunks counts as missing, and so is stored again. nats.js leaves one behind when the
 * acknowledgement of a put's last message is lost: it then purges the chunks, though that message was kept.
 */
export async function wholeObject(bucket: ObjectStore, name: string): Promise<ObjectInfo | undefined> {
  const info = await bucket.info(name);
  if (!info || info.deleted) return undefined;
  const { streamInfo } = await bucket.status({ subjects_filter: chunkSubject(info) });
  return (streamInfo.state.subjects?.[chunkSubject(info)] ?? 0) >= info.chunks ? info : undefined;
}

/**
 * Asks the stream's leader for each chunk. The client's own `get` reads through a consumer on any replica, and waits
 * for ever if that one is gone or lacks a chunk.
 */
export async function readObject(
  { streams }: JetStreamManager,
  bucket: ObjectStore,
  name: string,
): Promise<Readable | undefined> {
  const info = await wholeObject(bucket, name);
  return info && Readable.from(chunksOf(streams, info), { objectMode: false });
}

async function* chunksOf(streams: JetStreamManager['streams'], info: ObjectInfo): AsyncGenerator<Uint8Array> {
  const next = { seq: 1, next_by_subj: chunkSubject(info) };
  for (let count = 0; count < info.chunks; count++) {
    const { seq, data } = await streams.getMessage(`OBJ_${info.bucket}`, next);
    next.seq = seq + 1;
    yield data;
  }
}
