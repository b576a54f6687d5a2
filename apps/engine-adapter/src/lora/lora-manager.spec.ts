import { buildLoraSet } from './build-set';
import { LoraManager } from './lora-manager';

it("gives a retirement's caller the engine's refusal, though a poll met it first", async () => {
  const adapters = [{ name: 'sql', path: '/sql' }];
  let set = buildLoraSet(undefined, { kind: 'listed', adapters, warnings: [], at: new Date(0).toISOString() });
  const sets = {
    latest: () => set,
    observe: async () => set,
    publish: async (_workerId, news) => (set = buildLoraSet(set, news)),
  };
  // While the ingress is being asked, the poll puts the adapter back in use, so no ingress will ever count it drained.
  const request = async () => {
    await sets.publish('w', { kind: 'marked', name: 'sql', status: 'active', error: 'it cannot unload' });
    return { data: Buffer.from('{"v":1,"counts":[null]}') };
  };
  const context = {
    bus: { request },
    cluster: { nodes: [{ heartbeat: { service: 'ingress', name: 'ingress-1' }, status: 'ALIVE' }] },
    config: { current: { drain_timeout_secs: 600 } },
  };
  const clients = { require: () => ({ worker: { id: 'w' }, snapshot: { runtime: 'vllm' } }) };
  await expect(new LoraManager(context, clients, sets).retire('w', 'sql')).rejects.toThrow('it cannot unload');
});
