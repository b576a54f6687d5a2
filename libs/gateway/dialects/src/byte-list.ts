const MAX_LOOSE_CHUNKS = 1024;

/** Gathers chunks. A Buffer costs about a hundred bytes itself, so many small ones are joined as they come. */
export class ByteList {
  byteCount = 0;
  private readonly chunks: Buffer[] = [];
  private joinedCount = 0;
  private whole: Buffer | undefined;

  push(chunk: Buffer): void {
    const { chunks, whole, byteCount } = this;
    this.byteCount += chunk.length;
    if (whole) return whole.set(chunk, byteCount);
    if (chunks.push(chunk) - this.joinedCount < MAX_LOOSE_CHUNKS) return;
    this.joinedCount = chunks.push(Buffer.concat(chunks.splice(this.joinedCount)));
  }

  /** Makes room for all that will come. Later chunks are copied as they come, and so are never held beside their copy. */
  reserve(totalBytes: number): void {
    const chunks = this.chunks.splice(0);
    this.clear();
    this.whole = Buffer.allocUnsafeSlow(totalBytes);
    for (const chunk of chunks) this.push(chunk);
  }

  /** Empties the list. */
  take(): Buffer {
    const { chunks, whole, byteCount } = this;
    const bytes = whole?.subarray(0, byteCount) ?? (chunks.length === 1 ? chunks[0] : Buffer.concat(chunks, byteCount));
    this.clear();
    return bytes;
  }

  clear(): void {
    this.chunks.length = this.joinedCount = this.byteCount = 0;
    this.whole = undefined;
  }
}
