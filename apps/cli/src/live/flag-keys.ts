/** Commander's camel case as the snake case of settings. */
export function asSettings(flags: object): Record<string, unknown> {
  const snakeCase = (name: string): string => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
  return Object.fromEntries(Object.entries(flags).map(([name, value]) => [snakeCase(name), value]));
}
