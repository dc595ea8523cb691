#include "formats/stack_text/repeats.h"

// A printing may itself repeat an entry, as the stacks of two processes can look the same. And the
// second printing may follow without a fall, if its values are larger throughout.
bool repeats_add(Repeats *repeats, uint64_t hash, int64_t count) {
  if (repeats->watched_count && count < repeats->latest_count) repeats->falls++;
  repeats->latest_count = count;
  if (repeats->falls > 1) return false;
  for (size_t i = 0; i < repeats->watched_count; i++) {
    if (repeats->watched[i].hash != hash) continue;
    if (repeats->watched[i].came_again || count < repeats->watched[i].count) return false;
    repeats->watched[i].came_again = true;
    return ++repeats->repeated_count == repeats->watched_count;
  }
  if (!repeats->falls && !repeats->repeated_count && repeats->watched_count < WATCHED_ENTRIES) {
    repeats->watched[repeats->watched_count].hash = hash;
    repeats->watched[repeats->watched_count++].count = count;
  }
  return false;
}
