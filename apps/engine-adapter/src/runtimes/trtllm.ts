import { loadIfAny, scrape } from './gauges';
import type { Engine, Measurement, Runtime } from './runtime';

const GAUGES = {
  running: 'trtllm_num_requests_running',
  waiting: 'trtllm_num_requests_waiting',
  kvUsage: 'trtllm_kv_cache_utilization',
  blocks: 'trtllm_kv_cache_max_blocks',
  blockTokens: 'trtllm_kv_cache_tokens_per_block',
};

async function measure(engine: Engine): Promise<Measurement> {
  // Its /metrics is JSON.
  const gauges = await scrape(engine, '/prometheus/metrics', GAUGES);
  const [running, waiting] = [gauges.sum(GAUGES.running), gauges.sum(GAUGES.waiting)];
  return {
    load: loadIfAny({ running, waiting, kv_usage: gauges.max(GAUGES.kvUsage) }),
    cacheTokens: (gauges.sum(GAUGES.blocks) ?? 0) * (gauges.max(GAUGES.blockTokens) ?? 0) || undefined,
  };
}

export const trtllm: Runtime = {
  contextSetting: '--max_seq_len',

  measure,
  async advise(engine) {
    if ((await measure(engine)).load) return [];
    return ['set return_perf_metrics and enable_iter_perf_stats in its options file, so that it reports its load'];
  },
};
