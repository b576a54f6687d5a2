import { Injectable } from '@nestjs/common';
import { ByteList } from '@turnout/dialects';
import { GatewayError } from '@turnout/protocol';
import { ServiceContext } from '@turnout/service';
import type { IncomingMessage } from 'node:http';
import type { Readable } from 'node:stream';
import { noRoom, type RequestMemory } from '../../request/memory';
import { decodersFor } from './content-encoding';
import { MemoryBudget } from './memory-budget';

/** One read from a socket can hold ten thousand chunks, and Node reads 32 times before it does anything else. */
const CHUNKS_PER_TURN = 1024;
/** Joining the chunks of a larger body would double its memory, so it gets one buffer. */
const MAX_JOINED_BYTES = 2 ** 20;
/** That buffer is counted whole. This much must have come first, or a header alone could fill the budget. */
const SHARE_BEFORE_RESERVING = 1 / 8;

/** Reads request bodies within a cap for each and the memory budget. Both count unpacked bytes. */
@Injectable()
export class BodyReader {
  constructor(
    private readonly context: ServiceContext,
    private readonly budget: MemoryBudget,
  ) {}

  /** For a body that is dealt with at once. */
  readBriefly(request: IncomingMessage): Promise<Buffer> {
    const memory = this.budget.open(null);
    return this.read(request, memory).finally(() => memory.settle(0));
  }

  /** After a refusal Node discards the rest of the upload. */
  read(request: IncomingMessage, memory: RequestMemory): Promise<Buffer> {
    return new Promise((resolve, reject) => {
      const declaredBytes = Number(request.headers['content-length'] ?? 0);
      const refusal = this.refusalOf(memory, declaredBytes, declaredBytes);
      if (refusal) return reject(refusal);
      memory.give(declaredBytes);
      const encoding = request.headers['content-encoding'];
      const decoders = encoding === undefined ? [] : decodersFor(encoding, memory);
      const source = decoders.reduce<Readable>((from, decoder) => from.pipe(decoder), request);
      const chunks = new ByteList();
      const isLarge = decoders.length === 0 && declaredBytes > MAX_JOINED_BYTES;
      let [chunkCount, countedBytes, settled] = [0, 0, false];
      const abandon = (error: GatewayError): void => {
        settled = true;
        chunks.clear();
        for (const decoder of decoders) decoder.destroy();
        request.unpipe().resume();
        reject(error);
      };
      const unreadable = (error: Error): unknown =>
        settled ||
        abandon(
          error instanceof GatewayError
            ? error
            : new GatewayError('invalid_request', 'the body is not what its Content-Encoding says'),
        );
      for (const decoder of decoders) decoder.on('error', unreadable);
      source.on('data', (chunk: Buffer) => {
        if (++chunkCount % CHUNKS_PER_TURN === 0) setImmediate((paused) => paused.resume(), source.pause());
        if (settled) return;
        const comeBytes = chunks.byteCount + chunk.length;
        const isReserved = isLarge && comeBytes >= SHARE_BEFORE_RESERVING * declaredBytes;
        const heldBytes = isReserved ? declaredBytes : comeBytes;
        const refusal = this.refusalOf(memory, heldBytes, heldBytes - countedBytes);
        if (refusal) return abandon(refusal);
        if (isReserved && countedBytes < heldBytes) chunks.reserve(heldBytes);
        countedBytes = heldBytes;
        chunks.push(chunk);
      });
      source.on('end', () => {
        if (settled) return;
        settled = true;
        resolve(chunks.take());
      });
      const closed = (): unknown =>
        settled ||
        (request.readableEnded && decoders.length > 0) ||
        abandon(new GatewayError('invalid_request', 'the body was cut short'));
      // A client may leave while its token is being checked.
      if (request.destroyed) closed();
      else request.on('close', closed);
    });
  }

  private refusalOf(memory: RequestMemory, bodyBytes: number, newBytes: number): GatewayError | undefined {
    const { max_payload_size } = this.context.config.current;
    if (bodyBytes > max_payload_size) {
      return new GatewayError('request_too_large', `the body exceeds max_payload_size, ${max_payload_size} bytes`);
    }
    return memory.take(newBytes) ? undefined : noRoom();
  }
}
