export * from './agent-requests';
export { SCRIPT } from './provider-api';
export * from './scripted-loop';
export * from './stand-in';
export * from './tool-loops';
