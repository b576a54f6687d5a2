export * from './command';
export * from './ports';
export * from './program';
export * from './sandbox';
export * from './servers';
export * from './wait';
