// The yardstick for replay speed: reads a Mooncake trace and passes it through one LRU cache.
import { readFileSync } from 'node:fs';
import { LRUCache } from 'lru-cache';

const cache = new LRUCache({ max: 8 * 16_384 });
let hits = 0;
for (const line of readFileSync(process.argv[2], 'utf8').trim().split('\n')) {
  for (const id of JSON.parse(line).hash_ids) {
    if (cache.get(id)) hits++;
    else cache.set(id, true);
  }
}
console.log(hits);
