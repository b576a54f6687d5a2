import { runAlone } from '@turnout/launcher';
import { startReplayWorker } from './index';

runAlone('replay-worker', () => ({ services: [['replay-worker', startReplayWorker]] }));
