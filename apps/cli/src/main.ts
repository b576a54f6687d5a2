import { runProgram } from '@turnout/launcher';
import { COMMANDS } from './commands';

runProgram(COMMANDS);
