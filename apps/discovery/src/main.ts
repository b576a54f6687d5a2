import { runAlone } from '@turnout/launcher';
import { startDiscovery } from './index';

runAlone('discovery', () => ({ services: [['discovery', startDiscovery]] }));
