// Another project's code. package.spec.ts compiles and runs it against the installed package.
import { EVENT_FAMILIES, type TurnoutEvent } from 'turnout/protocol';
import { loadTrace, replay, replayPage, type TraceGraph, UsageError } from 'turnout/replay';

export function outputTokens(event: TurnoutEvent): number | null {
  if (event.type === 'turnout.request.completed') return event.data.output_tokens;
  // @ts-expect-error: only a request's event has tokens
  return event.data.output_tokens;
}

function refusal(trace: TraceGraph): string | undefined {
  try {
    // @ts-expect-error: there is no such policy
    replay(trace, { policy: 'fastest' });
  } catch (error) {
    if (error instanceof UsageError) return error.message;
  }
}

void loadTrace(['trace.jsonl']).then((trace) => {
  const simulation = replay(trace, { workers: 2 });
  const digest: string = simulation.report.result_digest;
  const page = replayPage(simulation, 'Two workers', { workers: 2 }).slice(0, 20);
  console.log(JSON.stringify({ digest, page, refusal: refusal(trace), verbs: EVENT_FAMILIES.request.verbs }));
});
