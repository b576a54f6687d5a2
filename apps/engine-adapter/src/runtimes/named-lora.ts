import { order } from './calls';
import { listModels } from './model-list';
import type { LoraDriver } from './runtime';

/** vLLM and SGLang load adapters by name under the same two routes, and list them among their models. */
export function namedLora(routePrefix: string, whenMissing: string): LoraDriver {
  return {
    async list(engine) {
      const cards = await listModels(engine);
      return cards.flatMap(({ id, parent, root }) =>
        parent ? [{ name: id, path: root ?? '', base_model: parent }] : [],
      );
    },
    async load(engine, lora_name, lora_path) {
      await order(engine, `${routePrefix}/load_lora_adapter`, { lora_name, lora_path }, whenMissing);
    },
    async unload(engine, lora_name) {
      await order(engine, `${routePrefix}/unload_lora_adapter`, { lora_name }, whenMissing);
    },
    setScales: 'this engine applies an adapter at the scale that it was trained with',
  };
}
