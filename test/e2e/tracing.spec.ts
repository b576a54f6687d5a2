import { collectEvents, eventually, startScriptedEngine, startSplitGateway, useSandbox } from '@turnout/test-support';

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
