import { SingleBar } from 'cli-progress';

const STEPS = 1000;

export interface ProgressBar {
  show(done: number, label: string): void;
  /** Prints a line above the bar. */
  say(line: string): void;
  stop(): void;
}

/** Draws on stderr, and only if that is a terminal. */
export function startProgressBar(label: string): ProgressBar {
  const format = '{bar} {percentage}%  {label}  {duration_formatted}';
  const style = {
    format,
    barsize: 30,
    barCompleteChar: '█',
    barIncompleteChar: '░',
    clearOnComplete: true,
    linewrap: true,
  };
  const bar = new SingleBar({ ...style, stream: process.stderr });
  bar.start(STEPS, 0, { label });
  return {
    show: (done, text) => bar.update(Math.floor(done * STEPS), { label: text }),
    say: (line) => console.error(process.stderr.isTTY ? `\r\x1b[K${line}` : line),
    stop: () => bar.stop(),
  };
}
