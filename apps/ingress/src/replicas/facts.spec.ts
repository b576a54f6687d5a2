import { encodeMessage } from '@turnout/bus';
import { batchBytes, factOf, inBatches, placementOf } from './facts';

const MAX_PAYLOAD_BYTES = 8192;
const roomBytes = batchBytes(MAX_PAYLOAD_BYTES);
const placement = (length: number) => ({
  workerId: '0f0e9a7c-1d55-5b8f-9a54-0c1d2e3f4a5b',
  blocks: Int32Array.from({ length: length + 3 }, (_, index) => Math.imul(index, -1_640_531_535)).subarray(3),
  tokensPerBlock: 190 / 3,
  pin: 2 ** 53 - 1,
});
const carried = (length: number) => placementOf(JSON.parse(JSON.stringify(factOf(placement(length), roomBytes))));

it.each([0, 1, 2, 700])('carries a placement of %i blocks exactly', (length) => {
  expect(carried(length)).toEqual(placement(length));
});

it('carries the beginning of a prompt that no message can hold', () => {
  const { blocks } = carried(100_000);
  expect(blocks.length).toBeGreaterThan(1000);
  expect(blocks).toEqual(placement(blocks.length).blocks);
});

it('packs facts in order into messages that the bus will take', () => {
  const facts = [100_000, ...Array(200).fill(0), 700, 700, 100_000].map((n) => factOf(placement(n), roomBytes));
  facts.push(...Array(20).fill({ response_id: '\u0001'.repeat(256), worker_id: placement(0).workerId }));
  const batches = [...inBatches(facts, roomBytes)];
  expect(batches.flat()).toEqual(facts);
  expect(batches.length).toBeLessThan(20);
  for (const batch of batches) expect(encodeMessage({ facts: batch }).length).toBeLessThanOrEqual(MAX_PAYLOAD_BYTES);
});
