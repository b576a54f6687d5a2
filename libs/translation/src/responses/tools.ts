/** Responses has freeform tools and namespaces. Both are plain functions to other backends. */

import { z } from 'zod';
import type { Tool } from '../conversation';
import { jsonObject, NO_PARAMETERS, optional, optionalFlag, optionalText } from '../fields';
import { parseObject, writeJson } from '../json';

const callable = z.discriminatedUnion('type', [
  z.object({
    type: z.literal('function'),
    name: z.string(),
    description: optionalText,
    parameters: optional(jsonObject),
    strict: optionalFlag,
  }),
  z.object({
    type: z.literal('custom'),
    name: z.string(),
    description: optionalText,
    format: optional(z.object({ syntax: optionalText, definition: optionalText })),
  }),
]);

export const toolSchema = z.discriminatedUnion('type', [
  ...callable.options,
  z.object({ type: z.literal('namespace'), name: z.string(), tools: z.array(callable) }),
]);

export function readTools(tools: z.output<typeof toolSchema>[]): Tool[] {
  return tools.flatMap((tool) =>
    tool.type === 'namespace' ? tool.tools.map((inner) => readTool(inner, tool.name)) : readTool(tool),
  );
}

export function flatName(name: string, namespace: string | undefined): string {
  return namespace ? `${namespace.replace(/__$/, '')}__${name}` : name;
}

export function freeformArguments(input: string): string {
  return writeJson({ input });
}

export function freeformInput(argumentsText: string): string {
  const input = parseObject(argumentsText)?.input;
  return typeof input === 'string' ? input : argumentsText;
}

function readTool(tool: z.output<typeof callable>, namespace?: string): Tool {
  const freeform = tool.type === 'custom';
  const common = {
    name: flatName(tool.name, namespace),
    description: tool.description,
    declared: freeform || namespace ? { name: tool.name, namespace, freeform } : undefined,
  };
  if (tool.type === 'function') return { ...common, schema: tool.parameters ?? NO_PARAMETERS, strict: tool.strict };
  const { syntax, definition } = tool.format ?? {};
  const description = definition ? `Raw text that follows this ${syntax} grammar:\n${definition}` : 'Raw text.';
  return {
    ...common,
    schema: { type: 'object', properties: { input: { type: 'string', description } }, required: ['input'] },
  };
}
