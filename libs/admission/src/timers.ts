/** Runs an action later, and returns the way to call it off. A simulation supplies its own. */
export type After = (delayMs: number, action: () => void) => () => void;

export const afterRealTime: After = (delayMs, action) => {
  const timer = setTimeout(action, delayMs);
  return () => clearTimeout(timer);
};
