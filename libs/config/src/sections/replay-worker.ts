import { z } from 'zod';

export const replayWorkerShape = {
  replay_slots: z
    .int()
    .min(0)
    .max(256)
    .default(1)
    .describe('Replay jobs that a replay worker runs at once, a thread each'),
  replay_claim_secs: z
    .number()
    .min(2)
    .max(3600)
    .default(10)
    .describe("How soon a dead replay worker's job goes to another"),
};
