export * from './load';
export * from './process-usage';
export * from './targets';
