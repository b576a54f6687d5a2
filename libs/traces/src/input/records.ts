import { LIMITS } from '../limits';
import { TraceError } from '../trace-error';
import { contentOf, type TraceFile } from './files';
import { JsonRecord } from './json-record';

/** Streams a file's top-level objects, whether it has one to a line, spreads them over lines or lists them. */
export async function* recordsOf(file: TraceFile): AsyncGenerator<JsonRecord> {
  const decoder = new TextDecoder();
  const splitter = new RecordSplitter(file.path);
  for await (const bytes of contentOf(file)) yield* splitter.push(decoder.decode(bytes, { stream: true }));
  splitter.end();
}

/** Only finds where objects end. It jumps over lists of numbers, which are nearly all of a trace. */
class RecordSplitter {
  private line = 1;
  private startLine = 1;
  private depth = 0;
  private inString = false;
  /** Characters of the next chunk that an escape has already taken. */
  private skip = 0;
  private pending = '';
  private listOpen = false;
  private count = 0;

  constructor(private readonly file: string) {}

  *push(text: string): Generator<JsonRecord> {
    const [inside, between] = [/["\\{}\n]/g, /\S|\n/g];
    let [start, position] = [0, this.skip];
    while (position < text.length) {
      const marks = this.depth > 0 ? inside : between;
      marks.lastIndex = position;
      if (!marks.test(text)) break;
      position = marks.lastIndex;
      const mark = text[position - 1];
      if (mark === '\n') this.newLine();
      else if (this.depth === 0) {
        this.readBetweenRecords(mark);
        start = position - 1;
      } else if (mark === '"') this.inString = !this.inString;
      else if (this.inString) position += mark === '\\' ? 1 : 0;
      else if (mark === '{') this.depth++;
      else if (mark === '}' && --this.depth === 0) yield this.finishRecord(text.slice(start, position));
    }
    this.skip = Math.max(0, position - text.length);
    if (this.depth > 0) this.pending += text.slice(start);
    if (this.pending.length > LIMITS.recordCharacters) {
      throw this.error(this.startLine, `this object does not end within ${LIMITS.recordCharacters / 2 ** 20} MiB`);
    }
  }

  end(): void {
    if (this.depth > 0) throw this.error(this.startLine, 'not valid JSON: this object never ends; was it cut short?');
    if (this.listOpen) throw this.error(this.line, 'not valid JSON: the list never ends; was it cut short?');
    if (this.count === 0) throw this.error(1, 'holds no requests');
  }

  private newLine(): void {
    if (this.inString) throw this.error(this.line, 'not valid JSON: a string is still open at the end of the line');
    this.line++;
  }

  private readBetweenRecords(mark: string): void {
    if (mark === '{') [this.depth, this.startLine] = [1, this.line];
    else if (mark === (this.listOpen ? ']' : '[')) this.listOpen = !this.listOpen;
    else if (mark !== ',' || !this.listOpen) {
      throw this.error(this.line, `expected a JSON object in UTF-8, found ${JSON.stringify(mark)}`);
    }
  }

  private finishRecord(tail: string): JsonRecord {
    const record = new JsonRecord(this.file, this.startLine, this.pending + tail);
    this.pending = '';
    this.count++;
    return record;
  }

  private error(line: number, cause: string): TraceError {
    return new TraceError({ file: this.file, line }, [], cause);
  }
}
