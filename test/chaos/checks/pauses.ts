import { eventually } from '@turnout/test-support';
import pMap from 'p-map';
import type { EngineCall } from '../installation';
import type { Pause, Traffic } from '../traffic';

const REPEAT = 'repeat';
const wholeResumes = ({ resumes }: Pause) => resumes.filter(({ exchange }) => exchange.ending === 'whole');
const isGone = ({ resumes }: Pause) => resumes.some(({ exchange }) => exchange.detail === 'workflow_not_found');

/** Once the faults are over: takes every run to its end, and asks once more for every reply that was given. */
export async function resumeAll(traffic: Traffic, patienceMs: number): Promise<void> {
  const deadlineMs = Date.now() + patienceMs;
  const resume = async (pause: Pause, at: number) => {
    const [answered] = wholeResumes(pause);
    for (const result of answered ? [answered.result] : ['sun', 'rain']) {
      const { ending } = await traffic.resume(pause, result, at, answered && REPEAT);
      if (ending === 'whole' || isGone(pause)) return;
    }
    throw new Error('not resumed');
  };
  // A resume can add the run's next pause to the list.
  for (let done = 0; done < traffic.pauses.length;) {
    const pauses = traffic.pauses.slice(done);
    done += pauses.length;
    const persist = (pause: Pause, at: number) =>
      eventually(() => resume(pause, at), deadlineMs - Date.now()).catch(() => undefined);
    await pMap(pauses, persist, { concurrency: 16 });
  }
}

/** One reply is committed for a pause, and asking for it again calls no engine. */
export function checkOneReply(pauses: Pause[], calls: EngineCall[]): string[] {
  const forks = pauses.flatMap((pause) => {
    const replies = wholeResumes(pause).map(({ result, exchange: { text, toolCalls } }) =>
      [result, text, ...toolCalls.map(({ id, function: call }) => id + call.arguments)].join(' '),
    );
    return new Set(replies).size > 1 ? [`a pause of ${pause.visit.id} has the replies ${replies.join(' | ')}`] : [];
  });
  const reruns = calls.filter(({ user }) => user === REPEAT);
  return [...forks, ...reruns.map(({ request }) => `a finished resume of ${request} reached an engine again`)];
}

/** No acknowledged pause is lost, nor its reply. */
export function checkPausesKept(pauses: Pause[]): string[] {
  return pauses
    .filter((pause) => isGone(pause) || pause.resumes.at(-1)?.exchange.ending !== 'whole')
    .map(({ visit, resumes }) => {
      const endings = resumes.slice(-6).map(({ exchange }) => exchange.detail ?? exchange.ending);
      return `a pause of ${visit.id} could not be resumed: ${endings}`;
    });
}
