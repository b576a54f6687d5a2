import type { EngineModel, Provider } from '@turnout/protocol';
import { z } from 'zod';
import { count } from '../lenient';

export interface ModelPage {
  readonly models: EngineModel[];
  readonly nextCursor?: string;
}

export interface ModelListing {
  path(cursor: string | undefined): string;
  readonly page: z.ZodType<ModelPage>;
}

const query = (name: string, cursor: string | undefined): string =>
  cursor ? `&${name}=${encodeURIComponent(cursor)}` : '';

const openAiModels = z.array(
  z.object({
    id: z.string(),
    // xAI's other names for the model.
    aliases: z.array(z.string()).catch([]),
    context_length: count,
    context_window: count,
  }),
);
const openai: ModelListing = {
  path: () => '/v1/models',
  // Some compatible services send the bare list.
  page: z.union([z.object({ data: openAiModels }).transform(({ data }) => data), openAiModels]).transform((models) => ({
    models: models.flatMap((model) =>
      [model.id, ...model.aliases].map((id) => ({
        id,
        context_tokens: model.context_length ?? model.context_window ?? null,
      })),
    ),
  })),
};

const anthropic: ModelListing = {
  path: (cursor) => `/v1/models?limit=1000${query('after_id', cursor)}`,
  page: z
    .object({
      data: z.array(z.object({ id: z.string(), max_input_tokens: count, max_tokens: count })),
      has_more: z.boolean().optional(),
      last_id: z.string().nullish(),
    })
    .transform(({ data, has_more, last_id }) => ({
      // Anthropic also answers to a dated model's name without the date, but does not list it.
      models: data.flatMap((model) =>
        [model.id, model.id.replace(/-\d{8}$/, '')].map((id) => ({
          id,
          context_tokens: model.max_input_tokens ?? null,
          max_output_tokens: model.max_tokens,
        })),
      ),
      nextCursor: (has_more && last_id) || undefined,
    })),
};

const geminiModel = z.object({
  name: z.string(),
  inputTokenLimit: count,
  outputTokenLimit: count,
  supportedGenerationMethods: z.array(z.string()).optional(),
});
const gemini: ModelListing = {
  path: (cursor) => `/v1beta/models?pageSize=1000${query('pageToken', cursor)}`,
  page: z
    .object({ models: z.array(geminiModel).default([]), nextPageToken: z.string().optional() })
    .transform((page) => ({
      models: page.models
        .filter((model) => model.supportedGenerationMethods?.includes('generateContent') ?? true)
        .map((model) => ({
          id: model.name.replace(/^models\//, ''),
          context_tokens: model.inputTokenLimit ?? null,
          max_output_tokens: model.outputTokenLimit,
        })),
      nextCursor: page.nextPageToken || undefined,
    })),
};

export const MODEL_LISTINGS: Readonly<Record<Provider, ModelListing>> = { openai, xai: openai, anthropic, gemini };
