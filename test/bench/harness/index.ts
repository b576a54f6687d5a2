export * from './load';
export * from './process-usage';
export * from './run';
export * from './targets';
