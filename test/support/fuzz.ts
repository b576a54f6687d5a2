import fc from 'fast-check';

/** Checks a property from a fixed seed or, under `npm run fuzz`, from seed after seed until its time is up. */
export function check(property, numRuns = 100) {
  const { FUZZ_SEED = 1, FUZZ_SECS = 0 } = process.env;
  // The one clock that fake timers leave alone.
  const endsAtSecs = process.uptime() + Number(FUZZ_SECS);
  const from = (seed: number) => {
    const hasTime = () => process.uptime() < endsAtSecs;
    if (property.isAsync())
      return fc.assert(property, { seed, numRuns }).then(() => (hasTime() ? from(seed + 1) : undefined));
    do fc.assert(property, { seed: seed++, numRuns });
    while (hasTime());
  };
  return from(Number(FUZZ_SEED));
}

const PUNCTUATION = [...'"\\{}[],:-+.019eEu \t\r\n\0\x1f\x7f', '\\u12', '\\"', 'null', 'true', '\n\n', 'é', '\uFEFF'];
const junk = fc.oneof(
  { weight: 4, arbitrary: fc.constantFrom('', ...PUNCTUATION).map((text) => Buffer.from(text)) },
  { weight: 1, arbitrary: fc.uint8Array({ maxLength: 4 }) },
);
const place = fc.noBias(fc.nat());
const damage = fc.record({ at: place, cut: fc.oneof(fc.nat(1), fc.nat(30)), added: junk, repeats: fc.nat(5) });

/** The inputs as bytes, with a few of them cut, added, overwritten or repeated. */
export function damaged(inputs: fc.Arbitrary<string | Uint8Array>): fc.Arbitrary<Buffer> {
  return fc.tuple(inputs, fc.array(damage, { minLength: 1, maxLength: 3 })).map(([input, damages]) =>
    damages.reduce((bytes, { at, cut, added, repeats }) => {
      const start = at % (bytes.length + 1);
      if (repeats === 5) return Buffer.concat([bytes.subarray(0, start + cut), bytes.subarray(start)]);
      return Buffer.concat([bytes.subarray(0, start), added, bytes.subarray(start + cut)]);
    }, Buffer.from(input)),
  );
}

const oddValue = fc.oneof(
  fc.constantFrom(
    undefined,
    null,
    true,
    '',
    ' ',
    '__proto__',
    0,
    -1,
    0.5,
    2 ** 31,
    2 ** 53,
    1e308,
    [],
    {},
    [null],
    [[]],
  ),
  fc.jsonValue({ maxDepth: 1 }),
);

/** The JSON values with one part, at any depth, left out, repeated, or replaced by something odd or by another part. */
export function misshapen(values: fc.Arbitrary<unknown>): fc.Arbitrary<unknown> {
  return fc.tuple(values, place, place, fc.nat(4), oddValue).map(([value, target, source, how, odd]) => {
    const copy = JSON.parse(JSON.stringify(value));
    const parts = partsOf(copy);
    if (parts.length === 0) return copy;
    const [[parent, key], [otherParent, otherKey]] = [parts[target % parts.length], parts[source % parts.length]];
    if (how === 3 && Array.isArray(parent)) parent.push(parent[key]);
    else parent[key] = how === 4 ? JSON.parse(JSON.stringify(otherParent[otherKey])) : odd;
    return JSON.parse(JSON.stringify(copy));
  });
}

function partsOf(value) {
  if (typeof value !== 'object' || value === null) return [];
  return Object.keys(value).flatMap((key) => [[value, key], ...partsOf(value[key])]);
}

/** A way to cut bytes into chunks, none of them empty. */
export const splits: fc.Arbitrary<(bytes: Buffer) => Buffer[]> = fc
  .array(fc.oneof(fc.integer({ min: 1, max: 4 }), fc.integer({ min: 1, max: 400 })), { minLength: 1 })
  .map((sizes) => {
    const split = (bytes: Buffer) => {
      const chunks = [];
      for (let at = 0; at < bytes.length; at += chunks.at(-1).length) {
        chunks.push(bytes.subarray(at, at + sizes[chunks.length % sizes.length]));
      }
      return chunks;
    };
    return Object.assign(split, { [fc.toStringMethod]: () => `chunks of ${sizes}` });
  });

const ESCAPE_EVERY = [Infinity, Infinity, 7, 1];

/** A way to write a JSON value, with any spacing and any characters escaped. */
export const spellings: fc.Arbitrary<(value: unknown) => string> = fc
  .tuple(fc.constantFrom('', '', ' ', '\r\n\t'), fc.constantFrom(...ESCAPE_EVERY))
  .map(([space, escapeEvery]) => {
    const escaped = (text: string) =>
      text.replace(/\\u....|\\.|[^"]/g, (unit, at) =>
        unit.length > 1 || at % escapeEvery !== 0 ? unit : `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`,
      );
    // Surrogates stay as they are, since half an escaped pair could not be written as UTF-8.
    const respell = (token: string) =>
      token.length === 1 ? space + token + space : /[\ud800-\udfff]/.test(token) ? token : escaped(token);
    const spell = (value: unknown) => JSON.stringify(value).replace(/"(?:\\.|[^"\\])*"|[{}[\],:]/g, respell);
    return Object.assign(spell, { [fc.toStringMethod]: () => JSON.stringify({ space, escapeEvery }) });
  });
