#include "model/profile.h"

Profile *profile_new(Task *task) {
  Profile *profile = NEW(task, Profile, 1);
  if (profile && VECTOR_PUSH(task, &profile->mappings, (Mapping){0}) &&
      VECTOR_PUSH(task, &profile->processes, (Process){.pid = NO_NUMBER, .upid = NO_NUMBER}) &&
      VECTOR_PUSH(task, &profile->threads, (Thread){.tid = NO_NUMBER}) &&
      VECTOR_PUSH(task, &profile->origins, (Origin){.cpu = NO_NUMBER}))
    return profile;
  profile_free(profile);
  return NULL;
}

void profile_free(Profile *profile) {
  if (!profile) return;
  for (size_t i = 0; i < profile->series.count; i++) {
    memory_free(profile->series.items[i].ts);
    memory_free(profile->series.items[i].callsite);
    memory_free(profile->series.items[i].origin);
  }
  for (size_t i = 0; i < profile->metrics.count; i++) memory_free(profile->metrics.items[i].values);
  pool_free(&profile->strings);
  pool_free(&profile->label_sets);
  trie_free(&profile->callsites);
  memory_free(profile->mappings.items);
  memory_free(profile->symbols.items);
  memory_free(profile->frames.items);
  memory_free(profile->processes.items);
  memory_free(profile->threads.items);
  memory_free(profile->origins.items);
  memory_free(profile->series.items);
  memory_free(profile->metrics.items);
  memory_free(profile->problems.items);
  memory_free(profile->metadata.items);
  memory_free(profile);
}

Label profile_label(const Profile *profile, StringId labels, size_t index) {
  Label label;
  memcpy(&label, pool_string(&profile->label_sets, labels) + index * sizeof label, sizeof label);
  return label;
}

StringId profile_label_value(const Profile *profile, StringId labels, Text name) {
  for (size_t low = 0, high = profile_label_count(profile, labels); low < high;) {
    size_t middle = low + (high - low) / 2;
    Label label = profile_label(profile, labels, middle);
    int order = text_compare(profile_text(profile, label.name), name);
    if (!order) return label.value;
    if (order < 0)
      low = middle + 1;
    else
      high = middle;
  }
  return NO_STRING;
}

Text profile_metadata(const Profile *profile, Text key) {
  for (size_t i = 0; i < profile->metadata.count; i++)
    if (text_equals(profile_text(profile, profile->metadata.items[i].name), key))
      return profile_text(profile, profile->metadata.items[i].value);
  return (Text){0};
}
