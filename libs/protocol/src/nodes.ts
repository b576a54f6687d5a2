import { z } from 'zod';

export const SERVICE_NAMES = ['ingress', 'discovery', 'engine-adapter', 'workflow-state', 'replay-worker'] as const;
export type ServiceName = (typeof SERVICE_NAMES)[number];

export const NODE_STATUSES = ['INIT', 'ALIVE', 'SUSPECTED', 'DOWN', 'LEAVING'] as const;
export type NodeStatus = (typeof NODE_STATUSES)[number];

export const heartbeatSchema = z.looseObject({
  /** Unique to one run of one service, and safe in a subject. */
  name: z.string().regex(/^[\w-]{1,100}$/),
  service: z.string(),
  status: z.enum(NODE_STATUSES),
  version: z.string(),
  started_at_ms: z.number(),
  /** Asks every node to answer with its own heartbeat, so a newcomer need not wait for them. */
  hello: z.boolean().optional(),
});
export type Heartbeat = z.infer<typeof heartbeatSchema>;
