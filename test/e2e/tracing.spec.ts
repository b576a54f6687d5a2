import {
  collectEvents,
  eventually,
  startScriptedEngine,
  startService,
  startSplitGateway,
  useSandbox,
} from '@turnout/test-support';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';

const sandbox = useSandbox();

it("continues the caller's trace from ingress over the bus to the engine, and into the event", async () => {
  const [engine, collector] = [await startScriptedEngine(sandbox), await startScriptedEngine(sandbox)];
  collector.onPost = ({ response }) => response.end('{}');
  const env = { OTEL_EXPORTER_OTLP_ENDPOINT: collector.url, OTEL_BSP_SCHEDULE_DELAY: '50' };
  const { ingress, nats } = await startSplitGateway(sandbox, ['--worker-urls', engine.url], { env });
  const events = await collectEvents(sandbox, nats, 'turnout.events.request.*');
  const [traceId, callerSpanId] = ['a'.repeat(32), 'b'.repeat(16)];
  const messages = [{ role: 'user', content: 'marker-prompt' }];
  await (await ingress.ready()).chat({ messages }, { headers: { traceparent: `00-${traceId}-${callerSpanId}-01` } });

  const spanOf = (service) =>
    collector.requests
      .flatMap(({ body }) => body.resourceSpans)
      .find(({ resource }) => resource.attributes.some(({ value }) => value.stringValue === service)).scopeSpans[0]
      .spans[0];
  const [atIngress, atAdapter] = await eventually(() => [spanOf('turnout-ingress'), spanOf('turnout-engine-adapter')]);
  expect(atIngress).toMatchObject({ name: 'chat m', traceId, parentSpanId: callerSpanId });
  expect(atIngress.attributes).toContainEqual({ key: 'gen_ai.usage.input_tokens', value: { intValue: 12 } });
  expect(atAdapter).toMatchObject({ traceId, parentSpanId: atIngress.spanId });
  expect(engine.requests[0].headers.traceparent).toBe(`00-${traceId}-${atAdapter.spanId}-01`);
  await eventually(() => expect(events[0].traceparent).toBe(`00-${traceId}-${atIngress.spanId}-01`));
  expect(collector.requests.map(({ raw }) => raw).join('')).not.toContain('marker-prompt');
});

it('sends protobuf where the standard variable asks for it', async () => {
  const batches = [];
  const collector = createServer(async (request, response) => {
    batches.push({ url: request.url, type: request.headers['content-type'], body: await buffer(request) });
    response.end();
  });
  await once(collector.listen(0, '127.0.0.1'), 'listening');
  sandbox.defer(() => collector.close().closeAllConnections());
  const env = {
    OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${(collector.address() as AddressInfo).port}`,
    OTEL_EXPORTER_OTLP_PROTOCOL: 'http/protobuf',
    OTEL_TRACES_EXPORTER: 'console,OTLP',
    OTEL_BSP_SCHEDULE_DELAY: '50',
  };
  const engine = await startScriptedEngine(sandbox);
  await (await (await startService(sandbox, 'serve', ['--worker-urls', engine.url], { env })).ready()).chat();
  await eventually(() => expect(batches.map(({ body }) => body).join()).toContain('chat m'));
  expect(batches[0]).toMatchObject({ url: '/v1/traces', type: 'application/x-protobuf' });
});

it('warns when the collector refuses spans', async () => {
  const [collector, engine] = [await startScriptedEngine(sandbox), await startScriptedEngine(sandbox)];
  collector.onPost = ({ response }) => response.writeHead(401).end();
  const env = { OTEL_EXPORTER_OTLP_ENDPOINT: collector.url, OTEL_BSP_SCHEDULE_DELAY: '50' };
  const gateway = await (await startService(sandbox, 'serve', ['--worker-urls', engine.url], { env })).ready();
  expect((await gateway.chat()).status).toBe(200);
  await gateway.program.waitForOutput(/"level":"warn".*spans are being lost/);
});
