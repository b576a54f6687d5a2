import { sharedPrefixBytes } from '@turnout/text';
import { buildable } from './buildable';
import { Byte, scanJson, TAPE_STRIDE } from './scan';

/** A value's place in its document. */
export type JsonNode = number;
export type JsonKind = 'object' | 'array' | 'string' | 'number' | 'boolean' | 'null';

/** Replaces the bytes from `start` to `end`. */
export interface JsonEdit {
  readonly start: number;
  readonly end: number;
  readonly text: string;
}

export const ROOT: JsonNode = 0;
const PARSED_VALUE_BYTES = 64;

/** Valid JSON, read in place. An edit leaves every other byte as written, so large integers keep their digits. */
export class JsonDocument {
  readonly view: DataView;
  /** How far it is known to be the same as the earlier document. */
  readonly sharedBytes: number;
  private readonly tape: Int32Array;

  /** Throws a `JsonError`. Values in the beginning that it shares with `earlier` are not scanned again. */
  constructor(
    readonly bytes: Buffer,
    earlier?: JsonDocument,
  ) {
    this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    this.sharedBytes = earlier ? sharedPrefixBytes(bytes, earlier.bytes) : 0;
    this.tape = scanJson(bytes, this.view, earlier && { tape: earlier.tape, byteCount: this.sharedBytes });
  }

  get heldBytes(): number {
    return this.bytes.length + this.tape.byteLength;
  }

  /** About what a value takes on the heap once it is parsed. */
  parsedBytes(node: JsonNode | undefined): number {
    if (node === undefined) return 0;
    return this.end(node) - this.start(node) + ((this.tape[node + 2] - node) / TAPE_STRIDE) * PARSED_VALUE_BYTES;
  }

  start(node: JsonNode): number {
    return this.tape[node];
  }

  end(node: JsonNode): number {
    return this.tape[node + 1];
  }

  kind(node: JsonNode | undefined): JsonKind | undefined {
    if (node === undefined) return undefined;
    const first = this.bytes[this.tape[node]];
    if (first === Byte.quote) return 'string';
    if (first === Byte.openBrace) return 'object';
    if (first === Byte.openBracket) return 'array';
    if (first === 0x6e) return 'null';
    return first > 0x60 ? 'boolean' : 'number';
  }

  /** An array's strings, objects and arrays. Its numbers and literals have no nodes. */
  items(array: JsonNode): JsonNode[] {
    const items: JsonNode[] = [];
    for (let item = array + TAPE_STRIDE; item < this.tape[array + 2]; item = this.tape[item + 2]) items.push(item);
    return items;
  }

  forEachMember(object: JsonNode, visit: (key: JsonNode, value: JsonNode) => void): void {
    for (let key = object + TAPE_STRIDE; key < this.tape[object + 2]; key = this.tape[key + TAPE_STRIDE + 2]) {
      visit(key, key + TAPE_STRIDE);
    }
  }

  /** Of two members with one name the last counts, as it does for the engines. */
  member(object: JsonNode | undefined, name: string): JsonNode | undefined {
    if (object === undefined || this.bytes[this.tape[object]] !== Byte.openBrace) return undefined;
    let found: JsonNode | undefined;
    for (let key = object + TAPE_STRIDE; key < this.tape[object + 2]; key = this.tape[key + TAPE_STRIDE + 2]) {
      if (this.keyIs(key, name)) found = key + TAPE_STRIDE;
    }
    return found;
  }

  keyIs(key: JsonNode, asciiName: string): boolean {
    return this.tape[key + 2] === 1 ? this.escapedKeyIs(key, asciiName) : this.stringIs(key, asciiName);
  }

  /** Builds no string, since a body may hold a million such keys. Only `\u` can spell a character of a name. */
  private escapedKeyIs(key: JsonNode, name: string): boolean {
    const { bytes } = this;
    let at = this.tape[key] + 1;
    for (let index = 0; index < name.length; index++) {
      let code = bytes[at++];
      if (code === Byte.backslash) {
        if (bytes[at] !== 0x75) return false;
        code = 0;
        for (const end = ++at + 4; at < end; at++) code = code * 16 + (bytes[at] & 15) + (bytes[at] > 0x39 ? 9 : 0);
      }
      if (code !== name.charCodeAt(index)) return false;
    }
    return at === this.tape[key + 1] - 1;
  }

  /** Compares the string as written, so an escaped spelling does not match. */
  stringIs(node: JsonNode, ascii: string): boolean {
    return this.tape[node + 1] - this.tape[node] === ascii.length + 2 && this.startsWith(node, ascii);
  }

  startsWith(node: JsonNode | undefined, ascii: string): boolean {
    if (node === undefined || this.bytes[this.tape[node]] !== Byte.quote) return false;
    const first = this.tape[node] + 1;
    for (let index = 0; index < ascii.length; index++) {
      if (this.bytes[first + index] !== ascii.charCodeAt(index)) return false;
    }
    return true;
  }

  /** A value as it was written. */
  text(node: JsonNode): string {
    return this.bytes.toString('utf8', this.start(node), this.end(node));
  }

  /** Throws `invalid_request` for one that is too much to build. */
  value(node: JsonNode | undefined): unknown {
    return node === undefined ? undefined : JSON.parse(buildable(this.text(node)));
  }

  string(node: JsonNode | undefined): string | undefined {
    return this.kind(node) === 'string' ? (this.value(node) as string) : undefined;
  }

  number(node: JsonNode | undefined): number | undefined {
    return this.kind(node) === 'number' ? (this.value(node) as number) : undefined;
  }

  isTrue(node: JsonNode | undefined): boolean {
    return node !== undefined && this.bytes[this.tape[node]] === 0x74;
  }

  /** Replaces or adds members, each given as JSON text. Set all of one object's members in one call. */
  setMembers(object: JsonNode, members: Readonly<Record<string, string>>): JsonEdit[] {
    let needsComma = this.tape[object + 2] > object + TAPE_STRIDE;
    const closeAt = this.end(object) - 1;
    return Object.entries(members).map(([name, text]) => {
      const existing = this.member(object, name);
      if (existing !== undefined) return { start: this.start(existing), end: this.end(existing), text };
      const added = `${needsComma ? ',' : ''}${JSON.stringify(name)}:${text}`;
      needsComma = true;
      return { start: closeAt, end: closeAt, text: added };
    });
  }

  /** Takes out one member. Of an object's first two members, only one may be taken out at a time. */
  removalOf(object: JsonNode, value: JsonNode): JsonEdit {
    const key = value - TAPE_STRIDE;
    if (key > object + TAPE_STRIDE)
      return { start: this.bytes.lastIndexOf(',', this.start(key)), end: this.end(value), text: '' };
    const next = this.tape[key + TAPE_STRIDE + 2];
    return { start: this.start(key), end: next < this.tape[object + 2] ? this.start(next) : this.end(value), text: '' };
  }

  replacementOf(node: JsonNode, value: unknown): JsonEdit {
    return { start: this.start(node), end: this.end(node), text: JSON.stringify(value) };
  }

  /** Gives a member another name. */
  renamingOf(value: JsonNode, name: string): JsonEdit {
    return this.replacementOf(value - TAPE_STRIDE, name);
  }

  /** The document after edits that do not overlap, in pieces that share its bytes. */
  edited(edits: readonly JsonEdit[]): Buffer[] {
    if (edits.length === 0) return [this.bytes];
    const pieces: Buffer[] = [];
    let at = 0;
    for (const { start, end, text } of edits.toSorted((a, b) => a.start - b.start)) {
      pieces.push(this.bytes.subarray(at, start), Buffer.from(text));
      at = end;
    }
    pieces.push(this.bytes.subarray(at));
    return pieces;
  }
}
