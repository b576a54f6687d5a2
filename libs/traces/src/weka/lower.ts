import type { IHasher } from 'hash-wasm';

import { BlockTree } from '../block-tree';
import type { GraphBuilder, Row } from '../graph-builder';
import { compareText } from '../order';
import type { Place } from '../trace-error';
import { PlayBlocks } from './blocks';
import { type Call, type Stream, toMs } from './call';
import { linkJoin, linkOnDispatch, linkScope, linkSpawn } from './edges';
import type { WekaPlay, WekaRequest, WekaSubagent } from './schema';
import { findStreams } from './streams';

/** Whether a subagent's times count from its marker or from the start of the play. */
export type TimestampBasis = 'relative' | 'absolute';

export interface PlaySource {
  /** The file's name and, in a file of many plays, the play's index. */
  readonly name: string;
  readonly place: Place;
  readonly basis: TimestampBasis;
}

/** Lowers one Weka play to rows and edges, and adds it to the graph. */
export function lowerPlay(play: WekaPlay, source: PlaySource, builder: GraphBuilder, hasher: IHasher): void {
  const namespace = `weka:${hasher.init().update(source.name).digest().slice(0, 16)}`;
  const playId = `${namespace}:play:${play.id}`;
  if (!builder.wants(playId)) return;

  const { sessions, prefixes } = new PlayLinker(play, namespace, source);
  const blocks = new PlayBlocks(builder.tree, hasher, {
    blockSize: play.block_size,
    scope: play.hash_id_scope === 'global' ? 'global' : `source:${source.name}`,
    prefixCount: prefixes.size,
  });
  const calls = [...sessions].flatMap(([sessionId, stream]) => stream.calls.map((call) => ({ call, sessionId })));
  const originSecs = calls.reduce((earliest, { call }) => Math.min(earliest, call.startSecs), Infinity);
  calls.sort((a, b) => compareText(a.call.id, b.call.id));
  const rows = calls.map(({ call, sessionId }): Row => {
    const { model, api_time, in: inputTokens, out: outputTokens } = call.request;
    builder.countRequest(source.place, Math.ceil(inputTokens / play.block_size));
    return {
      id: call.id,
      sessionId,
      model,
      inputTokens,
      outputTokens,
      blocks: blocks.blocksOf(call),
      notBeforeMs: toMs(call.startSecs - originSecs),
      recordedApiTimeMs: api_time == null ? undefined : toMs(api_time),
      edges: call.edges,
      place: source.place,
    };
  });
  builder.addPlay(playId, rows);
}

/** Splits a play into sessions, one per stream, and links their calls. */
class PlayLinker {
  readonly sessions = new Map<string, Stream>();
  readonly prefixes = new BlockTree();

  constructor(
    play: WekaPlay,
    private readonly namespace: string,
    private readonly source: PlaySource,
  ) {
    const topLevel = play.requests.map((entry, index) =>
      entry.type === 'subagent' ? undefined : this.toCall(`outer:${index}`, entry, index, entry.t),
    );
    const streams = this.addScope(
      'root',
      topLevel.filter((call) => call !== undefined),
    );
    const streamOf = new Map(streams.flatMap((stream) => stream.calls.map((call) => [call, stream])));
    const [root] = streams[0].calls;
    let owner = root;
    play.requests.forEach((entry, index) => {
      owner = topLevel[index] ?? owner;
      if (entry.type === 'subagent') this.addSubagent(entry, index, owner, streamOf.get(owner) ?? streams[0]);
    });
    for (const { calls } of this.sessions.values()) {
      if (calls[0] !== root && calls[0].edges.length === 0) linkOnDispatch(root, calls[0]);
    }
  }

  private addSubagent(marker: WekaSubagent, index: number, owner: Call, ownerStream: Stream): void {
    if (marker.requests.length === 0) return;
    const calls = marker.requests.map((request, inner) => {
      const startSecs = this.source.basis === 'relative' ? marker.t + request.t : Math.max(marker.t, request.t);
      return this.toCall(`outer:${index}:inner:${inner}`, request, inner, startSecs);
    });
    const streams = this.addScope(`subagent:${index}:${marker.agent_id}`, calls);
    linkSpawn(owner, streams[0].calls[0]);
    if (marker.status === 'async_launched') return;
    const endSecs =
      marker.duration_ms == null
        ? calls.reduce((latest, call) => Math.max(latest, call.endSecs), 0)
        : marker.t + marker.duration_ms / 1000;
    linkJoin(streams, ownerStream, { index, endSecs });
  }

  private addScope(name: string, calls: readonly Call[]): Stream[] {
    const streams = findStreams(calls, this.source.place);
    linkScope(streams);
    streams.forEach((stream, index) => {
      this.sessions.set(`${this.namespace}:session:${name}${index > 0 ? `:worker:${index - 1}` : ''}`, stream);
    });
    return streams;
  }

  private toCall(name: string, request: WekaRequest, index: number, startSecs: number): Call {
    const id = `${this.namespace}:request:${name}`;
    const prefix = this.prefixes.path(request.hash_ids ?? []);
    return { id, request, index, startSecs, endSecs: startSecs + (request.api_time ?? 0), prefix, edges: [] };
  }
}
