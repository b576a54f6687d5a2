import { runAlone } from '@turnout/launcher';
import { planIngress } from './index';

runAlone('ingress', planIngress);
