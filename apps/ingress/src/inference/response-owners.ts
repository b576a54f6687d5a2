import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';

const MAX_RESPONSES = 200_000;
const MAX_ID_CHARS = 256;

/** Which worker made each recent Responses API reply. Only that engine has the history that a follow-up names. */
@Injectable()
export class ResponseOwners {
  private readonly workerIds = new LRUCache<string, string>({ maxSize: MAX_RESPONSES, sizeCalculation: () => 1 });

  remember(responseId: string, workerId: string): void {
    if (responseId.length <= MAX_ID_CHARS) this.workerIds.set(responseId, workerId);
  }

  workerIdOf(responseId: string): string | undefined {
    return this.workerIds.get(responseId);
  }
}
