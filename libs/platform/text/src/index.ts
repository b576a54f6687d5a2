export { readJsonFile } from './json-file';
export { lineOfField, syntaxFaultOf } from './json-places';
export { readTextFile } from './text-file';
export { jsonLines } from './json-lines';
export { sharedPrefixBytes } from './shared-prefix';
