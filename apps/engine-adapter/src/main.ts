import { runAlone } from '@turnout/launcher';
import { startEngineAdapter } from './index';

runAlone('engine-adapter', () => ({ services: [['engine-adapter', startEngineAdapter]] }));
