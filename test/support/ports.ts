import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer } from 'node:net';

/** `fetch` refuses port 10080 and many below it. */
const FIRST_PORT = 10_100;
const END_PORT = 28_000;

/**
 * A loopback port that nothing listens on. It lies below the ephemeral range,
 * so no outgoing connection takes it while its server starts or restarts.
 */
export async function freePort(): Promise<number> {
  for (let attempt = 0; attempt < 100; attempt++) {
    const port = randomInt(FIRST_PORT, END_PORT);
    // A port looks free whenever its server is down. Holding its UDP twin keeps it from every other test process.
    const twin = createSocket('udp4').unref();
    try {
      await once(twin.bind(port, '127.0.0.1'), 'listening');
      const server = createServer().listen(port, '127.0.0.1');
      await once(server, 'listening');
      await once(server.close(), 'close');
      return port;
    } catch {
      twin.close();
    }
  }
  throw new Error('no free port');
}
