export type { BackendRequest, ReplyContext, Target } from './codec';
export * from './codecs';
export type { BackendDialect, ClientDialect, Conversation } from './conversation';
export * from './failure';
export { withoutForeignReasoning } from './foreign-reasoning';
export { fitOutputCap, type ModelLimits } from './output-cap';
export { parseJson, writeJson } from './json';
export type { Reply, Usage } from './reply';
export * from './reply-translator';
