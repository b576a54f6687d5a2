import { LoraController } from '../lora/lora.controller';
import { EngineReadings } from './engine-readings';
import { EnginesController } from './engines.controller';
import { FleetAdmin } from './fleet-admin';
import { InFlightAnswers } from './in-flight-answers';
import { WorkersController } from './workers.controller';

export const WORKER_CONTROLLERS = [EnginesController, LoraController, WorkersController];
export const WORKER_PROVIDERS = [EngineReadings, FleetAdmin, InFlightAnswers];
