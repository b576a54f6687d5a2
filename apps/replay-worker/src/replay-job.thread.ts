import { serveJobs } from '@turnout/jobs';
import { parentPort } from 'node:worker_threads';

if (parentPort) serveJobs(parentPort);
