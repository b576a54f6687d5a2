import { z } from 'zod';
import { providerFieldsShape } from './providers';

export const WORKER_TYPES = ['regular', 'prefill', 'decode'] as const;
export type WorkerType = (typeof WORKER_TYPES)[number];

export const RUNTIME_TYPES = [
  'vllm',
  'sglang',
  'llamacpp',
  'ollama',
  'trtllm',
  'mlx',
  'tokenspeed',
  'generic',
  'external',
] as const;
export type RuntimeType = (typeof RUNTIME_TYPES)[number];

export const MAX_LABELS = 128;

const seconds = z.number().positive().max(86_400);
const threshold = z.number().int().positive().max(1_000);

/** One worker's own values for the fleet's health settings, under SMG's names. */
export const workerHealthSchema = z
  .strictObject({
    timeout_secs: seconds,
    check_interval_secs: seconds,
    success_threshold: threshold,
    failure_threshold: threshold,
    disable_health_check: z.boolean(),
    drain_settle_secs: z.number().nonnegative().max(86_400),
  })
  .partial();

/** What any source may say of a worker besides its address, models and key. */
export const workerTraitsShape = {
  worker_type: z.enum(WORKER_TYPES).optional(),
  /** Names the runtime in place of detection. */
  runtime_type: z.enum(RUNTIME_TYPES).optional(),
  bootstrap_port: z.number().int().min(1).max(65_535).optional(),
  labels: z
    .record(z.string().min(1).max(320), z.string().max(4_096))
    .refine((labels) => Object.keys(labels).length <= MAX_LABELS, `a worker has at most ${MAX_LABELS} labels`)
    .optional(),
  priority: z.number().int().nonnegative().optional(),
  cost: z.number().nonnegative().optional(),
  health: workerHealthSchema.optional(),
  ...providerFieldsShape,
};
