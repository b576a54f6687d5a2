import { GatewayError } from '@turnout/protocol';

/** Replies are counted in steps of this, so that a usual one never fails for want of room. */
export const COUNTED_STEP_BYTES = 2 ** 18;

/** One request's part of the ingress's memory budget. A workflow's calls share their run's. */
export interface RequestMemory {
  /** False, with nothing taken, if there is no room. */
  take(byteCount: number): boolean;
  give(byteCount: number): void;
}

export const noRoom = (): GatewayError =>
  new GatewayError(
    'queue_full',
    "the gateway holds as many bytes as max_buffered_request_bytes, or this tenant's share of it, allows",
  );

/** Takes the bytes, or throws `queue_full`. */
export function need(memory: RequestMemory | undefined, byteCount: number): void {
  if (memory?.take(byteCount) === false) throw noRoom();
}
