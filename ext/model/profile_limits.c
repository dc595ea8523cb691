#include "model/profile_limits.h"

#include <inttypes.h>

#include "base/bounds.h"

bool profile_check_stacks(Task *task, const Profile *profile) {
  const Trie *callsites = &profile->callsites;
  uint64_t most_functions = 1, inlined = 0;
  for (size_t i = 0; i < profile->frames.count; i++)
    if (profile->frames.items[i].symbol_count > most_functions)
      most_functions = profile->frames.items[i].symbol_count;
  if (callsites->count * most_functions <= LIMIT_STACK_DEPTH) return task_ok(task);
  uint32_t *depth = NEW_UNSET(task, uint32_t, callsites->count);
  for (size_t i = 0; i < callsites->count && task_tick(task, 1); i++) {
    uint32_t functions =
        most_functions == 1 ? 1 : frame_function_count(&profile->frames.items[callsites->key[i]]);
    depth[i] = functions + (callsites->parent[i] == NONE ? 0 : depth[callsites->parent[i]]);
    inlined += functions - 1;
    if (depth[i] > LIMIT_STACK_DEPTH)
      task_fail(task, "a stack is deeper than the limit of %d frames", LIMIT_STACK_DEPTH);
    if (inlined > LIMIT_INLINED_CALLS)
      task_fail(task, "the stacks have more inlined calls than the limit of %d",
                LIMIT_INLINED_CALLS);
  }
  memory_free(depth);
  return task_ok(task);
}

static uint64_t size_of(const Profile *profile, StringId one, StringId other) {
  return profile_text(profile, one).size + profile_text(profile, other).size;
}

static uint64_t spelled_out_size(const Profile *profile) {
  uint64_t size = 0;
  for (size_t i = 0; i < profile->mappings.count; i++)
    size += size_of(profile, profile->mappings.items[i].name, profile->mappings.items[i].build_id);
  for (size_t i = 0; i < profile->symbols.count; i++)
    size += size_of(profile, profile->symbols.items[i].name, profile->symbols.items[i].source_file);
  for (size_t i = 0; i < profile->frames.count; i++)
    size +=
        size_of(profile, profile->frames.items[i].name, profile->frames.items[i].deobfuscated_name);
  for (size_t i = 0; i < profile->threads.count; i++) {
    const Thread *thread = &profile->threads.items[i];
    size += size_of(profile, thread->name, profile->processes.items[thread->process].name);
  }
  for (StringId set = 1; set < pool_id_limit(&profile->label_sets); set++)
    for (size_t i = 0; i < profile_label_count(profile, set); i++) {
      Label label = profile_label(profile, set, i);
      size += size_of(profile, label.name, label.value);
    }
  return size;
}

bool profile_check_names(Task *task, const Profile *profile) {
  uint64_t spelled_out = spelled_out_size(profile), distinct = 0;
  if (spelled_out <= LIMIT_EXPANSION_BYTES) return true;
  for (StringId id = 1; id < pool_id_limit(&profile->strings); id++)
    distinct += profile_text(profile, id).size;
  return spelled_out <= LIMIT_EXPANSION_BYTES + distinct * LIMIT_NAME_REPEATS ||
         task_fail(task,
                   "long names repeat past the limit of %" PRIu64 " MiB plus %d times their size",
                   LIMIT_EXPANSION_BYTES >> 20, LIMIT_NAME_REPEATS);
}
