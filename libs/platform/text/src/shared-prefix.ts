/** How many bytes the two begin with in common. Bisects, so that they are compared natively and about once. */
export function sharedPrefixBytes(one: Buffer, other: Buffer): number {
  let [least, most] = [0, Math.min(one.length, other.length)];
  while (least < most) {
    const middle = (least + most + 1) >>> 1;
    if (one.compare(other, least, middle, least, middle) === 0) least = middle;
    else most = middle - 1;
  }
  return least;
}
