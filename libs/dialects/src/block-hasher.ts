/** About 64 tokens of English or code. */
export const BLOCK_BYTES = 256;

/**
 * Turns runs of bytes into a chain of block hashes, each of which covers everything before it. The mixing is
 * MurmurHash3's. It is not keyed: a collision costs a cache miss and nothing else.
 */
export class BlockHasher {
  private readonly blocks: number[] = [];
  private hash = 0;
  private wordsLeft: number;

  constructor(
    private readonly view: DataView,
    private readonly blockBytes = BLOCK_BYTES,
  ) {
    this.wordsLeft = blockBytes >> 2;
  }

  /** Covers everything so far, wherever in a block that ends. */
  get current(): number {
    return this.hash;
  }

  /** Sets the chain apart from others without making it longer. */
  salt(text: string): void {
    for (let index = 0; index < text.length; index++) this.hash = mix(this.hash, text.charCodeAt(index));
    this.hash = mix(this.hash, -1);
  }

  add(start: number, end: number): void {
    const { view } = this;
    let at = start;
    while (end - at >= 4) {
      const words = Math.min((end - at) >> 2, this.wordsLeft);
      let { hash } = this;
      for (const stop = at + words * 4; at < stop; at += 4) hash = mix(hash, view.getInt32(at, true));
      this.advance(hash, words);
    }
    // The last word also marks the end of the run, so that "ab" + "c" differs from "a" + "bc".
    let tail = 1;
    for (; at < end; at++) tail = (tail << 8) | view.getUint8(at);
    this.advance(mix(this.hash, tail), 1);
  }

  /** Makes the bytes count towards the hashes, but not towards the length. */
  digest(start: number, end: number): void {
    let { hash } = this;
    let at = start;
    for (; end - at >= 4; at += 4) hash = mix(hash, this.view.getInt32(at, true));
    for (; at < end; at++) hash = mix(hash, this.view.getUint8(at));
    this.hash = hash;
  }

  pad(byteCount: number): void {
    for (let word = 0; word < byteCount / 4; word++) this.advance(mix(this.hash, 0), 1);
  }

  get byteCount(): number {
    return (this.blocks.length + 1) * this.blockBytes - this.wordsLeft * 4;
  }

  /** The last block may be partial. */
  chain(): Int32Array {
    const chain = new Int32Array(Math.ceil(this.byteCount / this.blockBytes));
    chain.set(this.blocks);
    if (chain.length > this.blocks.length) chain[this.blocks.length] = this.hash;
    return chain;
  }

  private advance(hash: number, words: number): void {
    this.hash = hash;
    this.wordsLeft -= words;
    if (this.wordsLeft > 0) return;
    this.blocks.push(hash);
    this.wordsLeft = this.blockBytes >> 2;
  }
}

function mix(hash: number, word: number): number {
  const scrambled = Math.imul(word, 0xcc9e2d51 | 0);
  const mixed = hash ^ Math.imul((scrambled << 15) | (scrambled >>> 17), 0x1b873593);
  return (Math.imul((mixed << 13) | (mixed >>> 19), 5) + (0xe6546b64 | 0)) | 0;
}
