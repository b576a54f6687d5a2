export { checkSupported, SIMULATOR_CAPABILITIES, type Capabilities, type Feature } from './capabilities';
export { Engine, type EngineLoad } from './engine/engine';
export { Sequence, type EngineListener } from './engine/sequence';
export { readTiming, type TimingProfile } from './engine/timing';
export type { PlayOutcome } from './replay/driver';
export { summarize, type Summary } from './report/distribution';
export { goodput, meetsSla, type Goodput, type Sla } from './report/goodput';
export { latencyFields, resultDigest, type Report } from './report/report';
export type { RequestRow, TerminalStatus } from './report/rows';
export { serviceLevel, type ServiceLevel } from './report/service-level';
export { timeSeries, type TimeSeries, type WorkerSeries } from './report/time-series';
export {
  engineSettingsShape,
  simulationSettings,
  simulationSettingsSchema,
  simulationSettingsShape,
  type EngineSettings,
  type SimulationSettings,
} from './settings';
export { simulate, type SimulateOptions, type Simulation } from './simulate';
