import { waitUntil } from '@turnout/service';
import type { Server } from 'node:http';

/** Stops taking connections, and waits until those that have a request under way have finished it. */
export async function drainServer(server: Server, graceMs: number): Promise<void> {
  let closed = false;
  // A client that keeps its connection busy is told to open its next one elsewhere.
  server.prependListener('request', (_request, response) => response.setHeader('connection', 'close'));
  server.close(() => (closed = true));
  await waitUntil(() => (server.closeIdleConnections(), closed), graceMs);
  server.closeAllConnections();
}
