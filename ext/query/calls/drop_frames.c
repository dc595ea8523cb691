#include "query/calls/drop_frames.h"

#include "base/pattern.h"
#include "symbols/demangle.h"

typedef struct {
  Task *task;
  const Profile *profile;
  Pattern *drop, *keep; // `keep` may be NULL
  Buffer name;
} Rule;

// NULL if the profile has none. It must match the whole of a name.
static Pattern *compile(Task *task, const Profile *profile, const char *key) {
  Text source = profile_metadata(profile, text_of(key));
  if (!source.size || !task_ok(task)) return NULL;
  Buffer whole = {.task = task};
  buffer_append(&whole, TEXT("^("));
  buffer_append(&whole, source);
  buffer_append(&whole, TEXT(")$"));
  Pattern *pattern = task_ok(task) ? pattern_compile(task, buffer_text(&whole), false) : NULL;
  buffer_free(&whole);
  if (!pattern) task_locate(task, "the profile's %s", key);
  return pattern;
}

// Without its parameters, and the dot that PowerPC puts first.
static Text bare_name(Text name) {
  if (text_starts_with(name, TEXT("."))) name = text_from(name, 1);
  for (size_t at = 0; at < name.size; at++)
    if (name.data[at] == '(' &&
        !text_starts_with(text_from(name, at), TEXT("(anonymous namespace)")) &&
        !text_ends_with(text_head(name, at < name.size - 1 ? at + 2 : at), TEXT("operator()")))
      return text_head(name, at);
  return name;
}

static bool is_dropped(Rule *rule, Text stored) {
  rule->name.size = 0;
  Text name = bare_name(demangle_append(&rule->name, stored) ? buffer_text(&rule->name) : stored);
  return pattern_matches(rule->task, rule->drop, name) &&
         !(rule->keep && pattern_matches(rule->task, rule->keep, name));
}

// How many of a frame's functions come before the first that is dropped.
static uint32_t count_kept(Rule *rule, const Frame *frame) {
  uint32_t kept = 0;
  for (; kept < frame_function_count(frame) && task_tick(rule->task, 4); kept++) {
    Text name = profile_text(rule->profile, frame_function(rule->profile, frame, kept).name);
    if (name.size && is_dropped(rule, name)) break;
  }
  return kept;
}

// A stack is cut at its first dropped function, but only below a frame that has none, so that
// something is always left.
typedef enum __attribute__((packed)) { NOTHING_KEPT_YET, MAY_BE_CUT, CUT } Reach;

static void cut_stacks(const Profile *profile, const uint32_t *by_frame, Reach *reach,
                       uint32_t *kept) {
  const Trie *callsites = &profile->callsites;
  for (size_t i = 0; i < callsites->count; i++) {
    Reach above = callsites->parent[i] == NONE ? NOTHING_KEPT_YET : reach[callsites->parent[i]];
    uint32_t all = frame_function_count(&profile->frames.items[callsites->key[i]]);
    kept[i] = above == CUT ? 0 : by_frame[callsites->key[i]];
    reach[i] = kept[i] == all ? MAY_BE_CUT : above == NOTHING_KEPT_YET ? above : CUT;
    if (above == NOTHING_KEPT_YET && !kept[i]) kept[i] = all;
  }
}

uint32_t *drop_frames_apply(Task *task, const Profile *profile) {
  Rule rule = {task, profile, compile(task, profile, "drop_frames"), .name = {.task = task}};
  if (!rule.drop) return NULL;
  rule.keep = compile(task, profile, "keep_frames");
  uint32_t *by_frame = NEW_UNSET(task, uint32_t, profile->frames.count);
  uint32_t *kept = NEW_UNSET(task, uint32_t, profile->callsites.count);
  Reach *reach = NEW_UNSET(task, Reach, profile->callsites.count);
  for (size_t i = 0; i < profile->frames.count && task_ok(task); i++)
    by_frame[i] = count_kept(&rule, &profile->frames.items[i]);
  if (task_ok(task)) cut_stacks(profile, by_frame, reach, kept);
  memory_free(reach);
  memory_free(by_frame);
  buffer_free(&rule.name);
  pattern_free(rule.drop);
  pattern_free(rule.keep);
  if (task_ok(task)) return kept;
  memory_free(kept);
  return NULL;
}
