import { type EngineSnapshot, failureStreakLimits, type HealthThresholds, type WorkerStatus } from '@turnout/protocol';

/** A worker's next state. It depends on nothing else, so every replica of discovery reaches the same one. */
export function nextStatus(
  status: WorkerStatus,
  { passing, streak }: EngineSnapshot['health'],
  thresholds: HealthThresholds,
): WorkerStatus {
  if (status === 'draining') return status;
  if (passing) return status === 'pending' || streak >= thresholds.health_success_threshold ? 'ready' : status;
  const limits = failureStreakLimits(thresholds);
  if (status === 'pending') return streak >= limits.pending ? 'failed' : status;
  if (status === 'ready') return streak >= thresholds.health_failure_threshold ? 'not_ready' : status;
  return streak >= limits.notReady ? 'failed' : status;
}
