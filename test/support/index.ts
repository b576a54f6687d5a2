export * from './command';
export * from './gateway';
export * from './ports';
export * from './program';
export * from './sandbox';
export * from './scripted-engine';
export * from './servers';
export * from './wait';
