export * from './apis';
export { BLOCK_BYTES } from './block-hasher';
export * from './errors';
export * from './json/document';
export { JsonError } from './json/scan';
export * from './prompt';
export * from './request-body';
export * from './stream-reader';
export * from './usage';
