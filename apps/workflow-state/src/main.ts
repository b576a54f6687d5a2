import { runAlone } from '@turnout/launcher';
import { startWorkflowState } from './index';

runAlone('workflow-state', () => ({ services: [['workflow-state', startWorkflowState]] }));
