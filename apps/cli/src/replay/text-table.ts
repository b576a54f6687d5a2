import Table from 'cli-table3';

/** Columns from `firstNumberColumn` on are aligned to the right. */
export function textTable(head: string[], rows: string[][], firstNumberColumn = Infinity): string {
  const table = new Table({
    head,
    style: { head: [], border: [], compact: true },
    colAligns: head.map((_title, column) => (column < firstNumberColumn ? 'left' : 'right')),
  });
  // Ids come from the trace, and must not steer the terminal.
  for (const row of rows) table.push(row.map((cell) => cell.replace(/\p{Cc}/gu, '\uFFFD')));
  return table.toString();
}
