// The yardstick: the least that a Node gateway does. It parses the body, and undici sends the same bytes on.
import Fastify from 'fastify';
import { Pool } from 'undici';

const engine = new Pool(process.argv[2]);
const app = Fastify({ bodyLimit: 2 ** 26 });
app.addContentTypeParser('application/json', { parseAs: 'buffer' }, (_request, bytes, done) =>
  done(null, { bytes, json: JSON.parse(bytes.toString()) }),
);
app.post('/v1/chat/completions', (request, reply) => {
  reply.hijack();
  const call = {
    method: 'POST',
    path: request.url,
    headers: { 'content-type': 'application/json' },
    body: request.body.bytes,
  };
  engine
    .stream(call, ({ statusCode, headers }) => reply.raw.writeHead(statusCode, headers))
    .catch(() => reply.raw.destroy());
});
console.log(`${await app.listen({ host: '127.0.0.1', port: 0 })}\n`);
