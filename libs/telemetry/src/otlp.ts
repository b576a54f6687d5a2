import { OTLPTraceExporter as JsonExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { OTLPTraceExporter as ProtobufExporter } from '@opentelemetry/exporter-trace-otlp-proto';
import { defaultResource, detectResources, envDetector, resourceFromAttributes } from '@opentelemetry/resources';
import { BatchSpanProcessor, NodeTracerProvider } from '@opentelemetry/sdk-trace-node';
import { VERSION } from '@turnout/protocol';
import type { Logger } from './logger';

/** The SDK reads the endpoint, headers, sampler and batching from the `OTEL_*` variables. */
export function createProvider(defaultServiceName: string, log: Logger): NodeTracerProvider {
  return new NodeTracerProvider({
    resource: defaultResource()
      .merge(resourceFromAttributes({ 'service.name': defaultServiceName, 'service.version': VERSION }))
      .merge(detectResources({ detectors: [envDetector] })),
    spanProcessors: [new BatchSpanProcessor(createExporter(log))],
  });
}

/** The exporters leave the choice of protocol to their caller. */
function createExporter(log: Logger): JsonExporter | ProtobufExporter {
  const { OTEL_EXPORTER_OTLP_TRACES_PROTOCOL: forTraces, OTEL_EXPORTER_OTLP_PROTOCOL: forAll } = process.env;
  const protocol = (forTraces || forAll || 'http/json').toLowerCase();
  if (protocol === 'http/json') return new JsonExporter();
  if (protocol !== 'http/protobuf') {
    log.warn({ protocol }, "spans are sent as http/protobuf instead; the endpoint must be the collector's HTTP port");
  }
  return new ProtobufExporter();
}
