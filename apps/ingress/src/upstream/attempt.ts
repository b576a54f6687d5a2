import type { StreamFailure, StreamListener } from '@turnout/bus';
import {
  ByteList,
  MAX_EVENT_BYTES,
  readReplyFacts,
  type ReplyFacts,
  startOfEvent,
  StreamReader,
} from '@turnout/dialects';
import { type EngineReplyHead, USUAL_BYTES_PER_TOKEN } from '@turnout/protocol';
import type { Placement } from '@turnout/routing';
import type { CallOpener, StreamControl } from '../fleet/adapters';
import { COUNTED_STEP_BYTES, type RequestMemory } from '../request/memory';
import type { EngineReply } from '../request/reply-sink';
import { LastLine } from './last-line';
import type { RelayListener } from './translation/reply-relay';
import type { UpstreamCall } from './upstream-call';

/** A whole reply is held so that an engine dying in mid-body can be retried. A longer one passes through unread. */
const MAX_HELD_REPLY_BYTES = 8 * 2 ** 20;
const JSON_LINES = /^application\/(x-)?(ndjson|jsonl)/i;
/** An engine that ends its reply after its closing event keeps its connection. One that does not is cut off. */
const LINGER_MS = 1_000;
const NOT_A_STREAM: StreamFailure = { code: 'not_a_stream', message: 'the engine did not answer with a stream' };
const NO_ROOM: StreamFailure = { code: 'no_room', message: 'the reply does not fit in memory' };
const CLIENT_LEFT: StreamFailure = { code: 'cancelled', message: 'the client left' };

export type AttemptResult =
  /** The client has the whole reply. It may be a stream that ended with the engine's own error, of `errorStatus`. */
  | { readonly kind: 'delivered'; readonly errorStatus?: number }
  /** The engine answered with an error, and the client has had none of it. */
  | { readonly kind: 'refused'; readonly reply: EngineReply }
  | { readonly kind: 'broken'; readonly failure: StreamFailure }
  | { readonly kind: 'cancelled' };

/** One call to one worker. Nothing reaches the client until the reply is known to be good, so it can be retried. */
export class Attempt implements RelayListener {
  facts: ReplyFacts = { usage: {} };
  /** Some of the reply has gone to the client. */
  hadOutput = false;
  firstTokenAtMs: number | undefined;
  private stream!: StreamControl;
  private resolve!: (result: AttemptResult) => void;
  private stopWatchingClient!: () => void;
  private reply: EngineReplyHead = { status: 502, headers: {} };
  private events: StreamReader | undefined;
  private lastLine: LastLine | undefined;
  private readonly held = new ByteList();
  private bodyBytes = 0;
  private relayBytes = 0;
  /** Written while the client is behind. */
  private unsentBytes = 0;
  private countedBytes = 0;
  /** Bytes taken from the adapter while the client is behind. Withholding their credit pauses the engine read. */
  private uncreditedBytes = 0;
  private blocked = false;
  private failing = false;
  private finished = false;
  private lingering: NodeJS.Timeout | undefined;

  constructor(
    private readonly call: UpstreamCall,
    private readonly claim: Pick<Placement, 'firstToken'>,
    private readonly memory: RequestMemory | undefined,
    private readonly onHead?: (head: EngineReplyHead) => void,
  ) {}

  /** Stands in for a count that the engine did not report: an event is about one token. */
  get outputTokensSeen(): number {
    return this.events?.eventCount ?? Math.ceil(this.bodyBytes / USUAL_BYTES_PER_TOKEN);
  }

  run(adapters: CallOpener, adapter: string): Promise<AttemptResult> {
    return new Promise((resolve) => {
      if (this.call.sink.gone) return resolve({ kind: 'cancelled' });
      this.resolve = resolve;
      const { head, body, relay } = this.call;
      const open = (listener: StreamListener): StreamControl => adapters.call(adapter, head, body, listener);
      this.stream = relay ? relay.connect(open, this) : open(this);
      this.stopWatchingClient = this.call.sink.onGone(() => this.finish({ kind: 'cancelled' }));
    });
  }

  head(head: unknown): void {
    const { status, headers } = head as EngineReplyHead;
    this.reply = { status, headers: { 'x-turnout-worker': this.call.head.worker_id, ...headers } };
    this.onHead?.(this.reply);
    const type = status < 300 ? (headers['content-type'] ?? '') : '';
    if (JSON_LINES.test(type)) this.lastLine = new LastLine();
    if (!/^text\/event-stream/i.test(type)) return;
    this.facts = this.events = new StreamReader(this.call.api, this.call.hidesUsageChunk, this.call.choiceCount);
  }

  data(bytes: Buffer): void {
    if (this.events) this.relayEvents(this.events, this.events.push(bytes));
    else this.relayBody(bytes);
    if (!this.finished && !this.countMemory()) return this.finish({ kind: 'broken', failure: NO_ROOM });
    if (this.blocked) this.uncreditedBytes += bytes.length;
    else this.stream.consumed(bytes.length);
    if (this.events?.closed && this.hadOutput && !this.finished) {
      this.lingering ??= setTimeout(() => this.deliver(), LINGER_MS);
    }
  }

  relayHolds(byteCount: number): void {
    this.relayBytes = byteCount;
    if (!this.countMemory()) this.finish({ kind: 'broken', failure: NO_ROOM });
  }

  end(): void {
    const { events, reply, call } = this;
    if (events) return this.endEvents(events);
    if (this.lastLine) this.facts = readReplyFacts(call.api, this.lastLine.bytes);
    if (this.hadOutput) return this.deliver();
    const body = this.held.take();
    if (reply.status >= 300) return this.finish({ kind: 'refused', reply: { ...reply, body } });
    if (call.sink.started) return this.finish({ kind: 'broken', failure: NOT_A_STREAM });
    this.facts = readReplyFacts(call.api, body);
    if (this.facts.isAborted) return this.breakOff('it gave up on the request');
    call.sink.send(reply.status, reply.headers, body);
    this.hadOutput = true;
    this.finish({ kind: 'delivered' });
  }

  failed(failure: StreamFailure): void {
    const { events } = this;
    // After its closing event or its own error, a stream is whole however the connection ends.
    const isWhole = failure.code !== 'handler_failed' && (events?.closed || events?.error);
    if (isWhole && this.hadOutput) return this.deliver();
    this.finish({ kind: 'broken', failure });
  }

  private relayBody(bytes: Buffer): void {
    this.bodyBytes += bytes.length;
    this.lastLine?.push(bytes);
    if (this.hadOutput) return this.write(bytes);
    this.held.push(bytes);
    if (!this.lastLine && this.held.byteCount <= MAX_HELD_REPLY_BYTES) return;
    if (this.reply.status >= 300) this.breakOff('its error reply is too long');
    else if (this.call.sink.started) this.finish({ kind: 'broken', failure: NOT_A_STREAM });
    else this.commit();
  }

  /** Brings the request's memory in line with what is held of the reply. False if there is no room. */
  private countMemory(): boolean {
    const heldBytes = this.held.byteCount + (this.events?.heldBytes ?? 0) + this.relayBytes + this.unsentBytes;
    const moreBytes = heldBytes - (heldBytes % COUNTED_STEP_BYTES) - this.countedBytes;
    if (moreBytes < 0) this.memory?.give(-moreBytes);
    else if (moreBytes > 0 && this.memory?.take(moreBytes) === false) return false;
    this.countedBytes += moreBytes;
    return true;
  }

  private relayEvents(events: StreamReader, bytes: Buffer | undefined): void {
    if (events.heldBytes + this.held.byteCount > MAX_EVENT_BYTES) return this.breakOff('one of its events is too long');
    if (bytes === undefined) return;
    if (events.error && !events.error.isFirstEvent && !this.failing) return this.relayFailure(bytes, events.error.data);
    if (this.hadOutput) return this.write(bytes);
    this.held.push(bytes);
    if (events.eventCount === 0) return;
    if (events.error?.isFirstEvent) {
      const headers = { ...this.reply.headers, 'content-type': 'application/json' };
      const reply = { status: events.error.status, headers, body: Buffer.from(events.error.body) };
      return this.finish({ kind: 'refused', reply });
    }
    this.beginEvents();
  }

  private beginEvents(): void {
    this.firstTokenAtMs = performance.now();
    this.claim.firstToken();
    this.commit();
  }

  private relayFailure(bytes: Buffer, errorData: string): void {
    this.failing = true;
    const text = bytes.toString();
    const at = startOfEvent(text, text.indexOf(errorData.split('\n', 1)[0]));
    if (!this.hadOutput) this.beginEvents();
    if (at > 0) this.write(Buffer.from(text.slice(0, at)));
    this.call.sink.beginFailure?.();
    this.write(Buffer.from(text.slice(at)));
  }

  private endEvents(events: StreamReader): void {
    this.relayEvents(events, events.finish());
    const whole = this.hadOutput && (events.closed || events.sawFinishReason || events.error);
    if (whole) this.deliver();
    else this.breakOff('its stream ended before the answer did');
  }

  private commit(): void {
    this.call.sink.start(this.reply.status, this.reply.headers);
    this.hadOutput = true;
    if (this.held.byteCount > 0) this.write(this.held.take());
  }

  private write(bytes: Buffer): void {
    if (this.call.sink.write(bytes)) return;
    this.unsentBytes += bytes.length;
    if (this.blocked) return;
    this.blocked = true;
    this.call.sink.onDrain(() => {
      this.blocked = false;
      this.stream.consumed(this.uncreditedBytes);
      this.uncreditedBytes = this.unsentBytes = 0;
    });
  }

  private deliver(): void {
    this.call.sink.end();
    this.finish({ kind: 'delivered', errorStatus: this.events?.error?.status });
  }

  private breakOff(message: string): void {
    this.finish({ kind: 'broken', failure: { code: 'engine_disconnected', message } });
  }

  /** The first result counts. */
  private finish(result: AttemptResult): void {
    if (this.finished) return;
    this.finished = true;
    // Only an event stream has a way to say that it is not whole.
    if (result.kind === 'broken' && !this.events && this.hadOutput) this.call.sink.abort();
    this.memory?.give(this.countedBytes);
    clearTimeout(this.lingering);
    this.stopWatchingClient();
    this.stream.reset(CLIENT_LEFT);
    this.resolve(result);
  }
}
