import { messageOf, UsageError } from '@turnout/protocol';
import { readFileSync } from 'node:fs';
import { type Document, isMap, isNode, isScalar, isSeq, LineCounter, parseDocument } from 'yaml';

/** A parsed YAML file that can say on which line a setting stands. */
export class ConfigFile {
  readonly settings: Record<string, unknown>;
  private readonly lines = new LineCounter();
  private readonly document: Document;

  constructor(readonly path: string) {
    // Pretty errors quote the source, which may hold a key.
    this.document = parseDocument(read(path), { lineCounter: this.lines, prettyErrors: false, merge: true });
    const [error] = this.document.errors;
    if (error) {
      const cause = error.code === 'MULTIPLE_DOCS' ? 'a config file holds one YAML document' : error.message;
      throw new UsageError(`${this.placeAt(error.pos[0])}: ${cause}`);
    }
    const settings = this.toSettings() ?? {};
    if (typeof settings !== 'object' || Array.isArray(settings)) {
      throw new UsageError(`${this.placeAt(this.document.contents?.range?.[0] ?? 0)}: expected "key: value" lines`);
    }
    this.settings = settings as Record<string, unknown>;
  }

  /** `file:line` of the setting at `path`, or of the nearest one that holds it. */
  placeOf(path: readonly PropertyKey[]): string {
    let node: unknown = this.document.contents;
    let offset = 0;
    for (const step of path) {
      const pair = isMap(node) ? node.items.find(({ key }) => isScalar(key) && String(key.value) === step) : undefined;
      node = isSeq(node) ? node.items[Number(step)] : pair?.value;
      const marker = pair?.key ?? node;
      if (isNode(marker)) offset = marker.range?.[0] ?? offset;
    }
    return this.placeAt(offset);
  }

  private toSettings(): unknown {
    try {
      // A section whose entries are all commented out counts as absent. A key left blank is an error: it would open the door.
      const reviver = (key: unknown, value: unknown): unknown =>
        value === null && !/_key(_env)?$/.test(String(key)) ? undefined : value;
      return this.document.toJS({ reviver });
    } catch (error) {
      throw new UsageError(`${this.path}: ${messageOf(error)}`);
    }
  }

  private placeAt(offset: number): string {
    return `${this.path}:${this.lines.linePos(offset).line}`;
  }
}

function read(path: string): string {
  try {
    // The parser takes a lone CR for text, so a first line that is a comment would swallow the whole file.
    return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(path)).replace(/\r\n?/g, '\n');
  } catch (error) {
    throw new UsageError(`cannot read the config file ${path}: ${messageOf(error)}`);
  }
}
