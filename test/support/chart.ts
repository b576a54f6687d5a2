import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { outputOf, REPOSITORY_ROOT } from './command';

export const deployFile = (path: string) => join(REPOSITORY_ROOT, 'deploy', path);
export const CHART = deployFile('helm/turnout');

export const objectsOf = (text: string) => parseAllDocuments(text).flatMap((document) => document.toJS() ?? []);

/** The release `turnout` in the namespace `turnout`, as YAML. It asks no cluster. */
export const renderChart = (...flags: string[]) =>
  outputOf('helm', ['template', 'turnout', CHART, '-n', 'turnout', '--set', 'image.repository=turnout', ...flags]);
