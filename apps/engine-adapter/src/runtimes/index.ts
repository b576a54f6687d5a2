import { llamaCpp } from './llamacpp';
import { ollama } from './ollama';
import type { Runtime } from './runtime';
import { sglang } from './sglang';
import { trtllm } from './trtllm';
import { vllm } from './vllm';

const RUNTIMES: ReadonlyMap<string, Runtime> = new Map(
  Object.entries({ llamacpp: llamaCpp, ollama, sglang, trtllm, vllm }),
);

/** MLX and the rest offer nothing beyond the OpenAI routes. */
export function runtimeNamed(name: string | null | undefined): Runtime {
  return RUNTIMES.get(name ?? '') ?? {};
}
