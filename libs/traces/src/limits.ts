/** Each is far above what real traces bring, and refuses a damaged or hostile file before it exhausts memory. */
export const LIMITS = {
  files: 100_000,
  /** One play, or one row. */
  recordCharacters: 256 * 2 ** 20,
  requests: 5_000_000,
  requestsPerWekaPlay: 100_000,
  streamsPerScope: 5_000,
  tokensPerRequest: 2 ** 24,
  blocksPerRequest: 2 ** 21,
  /** Summed over all prompts; four bytes each. */
  promptBlocks: 2 ** 30,
  distinctBlocks: 2 ** 27,
} as const;
