import { admissionShape } from '@turnout/admission';
import { resilienceSettingsShape, routingSettingsShape } from '@turnout/routing';
import { z } from 'zod';
import { accessShape } from './sections/access';
import { captureShape } from './sections/capture';
import { disaggregationShape } from './sections/disaggregation';
import { kubernetesShape } from './sections/kubernetes';
import { processShape } from './sections/process';
import { providersShape } from './sections/providers';
import { requestsShape } from './sections/requests';
import { workersShape } from './sections/workers';
import { workflowsShape } from './sections/workflows';

/** The one source of YAML keys, flags, validation and the reference page. */
export const configSchema = z.strictObject({
  ...processShape,
  ...accessShape,
  ...workersShape,
  ...disaggregationShape,
  ...kubernetesShape,
  ...requestsShape,
  ...captureShape,
  ...providersShape,
  ...workflowsShape,
  ...admissionShape,
  ...routingSettingsShape,
  ...resilienceSettingsShape,
});

export type Config = z.infer<typeof configSchema>;
