export const cell = (text: string): string => text.replaceAll(/[|*<]/g, '\\$&');

export const table = (head: string[], rows: string[][]): string =>
  [head, head.map(() => '-'), ...rows].map((row) => `| ${row.join(' | ')} |`).join('\n');
