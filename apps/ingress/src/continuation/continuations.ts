import { Injectable } from '@nestjs/common';
import {
  canContinue,
  clientInputTokens,
  clientOutputTokens,
  continuationOf,
  hashPrompt,
  isContinuable,
  obstacleToContinuing,
  type Seam,
  type Usage,
} from '@turnout/dialects';
import { GatewayError } from '@turnout/protocol';
import { ServiceContext } from '@turnout/service';
import { logIds, type Metrics, traceparentOf } from '@turnout/telemetry';
import { Fleet } from '../fleet/fleet';
import type { FleetWorker } from '../fleet/fleet-worker';
import { Dispatcher } from '../inference/dispatcher';
import type { Ending, Exchange, Job } from '../inference/exchange';
import { SplicingSink } from './splicing-sink';

/** How one engine's share of a stream ended. */
type Leg = Ending | GatewayError;

const isBreak = (leg: Leg): leg is GatewayError =>
  leg instanceof GatewayError && (leg.code === 'upstream_failed' || leg.code === 'upstream_timeout');

/** Carries a started stream on at another worker, from the text already sent, when its engine or adapter dies. */
@Injectable()
export class Continuations {
  private readonly counter: ReturnType<Metrics['counter']>;

  constructor(
    private readonly context: ServiceContext,
    private readonly fleet: Fleet,
    private readonly dispatcher: Dispatcher,
  ) {
    this.counter = context.metrics.counter('stream_continuations_total', 'Broken streams, by what became of them', [
      'result',
    ]);
  }

  dispatch(exchange: Exchange, job: Job): Promise<Ending> {
    const { stream, api } = job.body;
    const watched = stream && isContinuable(api.name) && this.context.config.current.max_stream_continuations > 0;
    return watched ? this.dispatchWatched(exchange, job) : this.dispatcher.dispatch(exchange, job);
  }

  private async dispatchWatched(exchange: Exchange, job: Job): Promise<Ending> {
    const client = exchange.sink;
    const sink = (exchange.sink = new SplicingSink(client, job.body.api));
    try {
      let leg = await settle(this.dispatcher.dispatch(exchange, job));
      while (isBreak(leg) && sink.isEventStream && !sink.gone) leg = await this.carryOn(exchange, job, sink, leg);
      if (leg instanceof GatewayError) throw leg;
      return leg;
    } finally {
      exchange.sink = client;
    }
  }

  /** Resolves to how the next leg ended. Throws, with the reason added to `broke`, when there can be none. */
  private async carryOn(exchange: Exchange, job: Job, sink: SplicingSink, broke: GatewayError): Promise<Leg> {
    const giveUp = (result: 'unsafe' | 'failed', reason: string): GatewayError => {
      this.counter.inc({ result });
      return new GatewayError(broke.code, `${broke.message}; the answer was not continued because ${reason}`);
    };
    const { answer } = sink.transcript;
    const eligible = eligibility(job, answer.text, broke.code === 'upstream_timeout' ? exchange.workerId : undefined);
    const obstacle = obstacleToContinuing(job.body, answer);
    if (obstacle) throw giveUp('unsafe', obstacle);
    if (!this.fleet.groups.get(job.model)?.ready.some(eligible)) throw giveUp('unsafe', 'no ready worker can do that');
    if (exchange.continuations >= this.context.config.current.max_stream_continuations) {
      throw giveUp('failed', 'it broke more often than max_stream_continuations allows');
    }

    const ids = logIds(exchange.request.id, traceparentOf(exchange.span));
    this.context.log.info({ ...ids, worker_id: exchange.workerId, reason: broke.code }, 'continuing a broken stream');
    const { body, seam } = continuationOf(job.body, answer);
    const prompt = hashPrompt(body, job.model);
    const estimatedInputTokens = job.estimatedInputTokens + seam.tokensBefore;
    const { status, firstTokenAtMs, usage } = exchange;
    sink.seam = seam;
    // Until the new leg has output of its own, it is retried like a new request.
    exchange.status = undefined;
    const rest = { ...job, body, prompt, estimatedInputTokens, eligible, hasFallback: false };
    const leg = await settle(this.dispatcher.dispatch(exchange, rest));
    const began = exchange.status !== undefined;
    Object.assign(exchange, { status, firstTokenAtMs, usage: began ? wholeUsage(exchange.usage, seam) : usage });
    if (!began && !sink.gone) throw giveUp('failed', 'no worker took it');
    exchange.continuations++;
    this.counter.inc({ result: 'continued' });
    return leg;
  }
}

function settle(dispatched: Promise<Ending>): Promise<Leg> {
  return dispatched.catch((error: unknown) => {
    if (error instanceof GatewayError) return error;
    throw error;
  });
}

/** A worker that froze would look warm to the router and freeze the rest too. One that died refuses at once. */
function eligibility({ body }: Job, text: string, frozenId: string | undefined): (worker: FleetWorker) => boolean {
  return (worker) =>
    worker.id !== frozenId &&
    (text === '' || (!worker.provider && canContinue(body.api.name, worker.snapshot?.runtime)));
}

function wholeUsage({ inputTokens, cachedTokens, outputTokens }: Usage, seam: Seam): Usage {
  const input = inputTokens === undefined ? undefined : clientInputTokens(inputTokens, seam);
  return {
    inputTokens: input,
    cachedTokens: cachedTokens === undefined ? undefined : Math.min(cachedTokens, input ?? cachedTokens),
    outputTokens: outputTokens === undefined ? undefined : clientOutputTokens(outputTokens, seam),
  };
}
