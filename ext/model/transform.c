#include "model/transform.h"

bool copier_start(Copier *copier, Builder *builder, const Profile *from) {
  Task *task = builder->task;
  *copier = (Copier){.builder = builder,
                     .from = from,
                     .root = NONE,
                     .strings = NEW(task, StringId, pool_id_limit(&from->strings)),
                     .frames = memory_nones(task, from->frames.count),
                     .callsites = memory_nones(task, from->callsites.count),
                     .origins = memory_nones(task, from->origins.count)};
  return task_ok(task);
}

void copier_free(Copier *copier) {
  memory_free(copier->strings);
  memory_free(copier->frames);
  memory_free(copier->callsites);
  memory_free(copier->origins);
  memory_free(copier->uncopied.items);
  memory_free(copier->symbols.items);
  memory_free(copier->labels.items);
  *copier = (Copier){0};
}

StringId copier_string(Copier *copier, StringId string) {
  if (!copier->strings[string])
    copier->strings[string] = builder_string(copier->builder, profile_text(copier->from, string));
  return copier->strings[string];
}

static uint32_t copy_frame(Copier *copier, uint32_t index) {
  if (copier->frames[index] != NONE) return copier->frames[index];
  const Frame *frame = &copier->from->frames.items[index];
  if (!VECTOR_RESERVE(copier->builder->task, &copier->symbols, frame->symbol_count)) return NONE;
  for (uint32_t i = 0; i < frame->symbol_count; i++) {
    Symbol symbol = frame_function(copier->from, frame, i);
    copier->symbols.items[i] = (Symbol){copier_string(copier, symbol.name),
                                        copier_string(copier, symbol.source_file), symbol.line};
  }
  Mapping mapping = copier->from->mappings.items[frame->mapping];
  mapping.name = copier_string(copier, mapping.name);
  mapping.build_id = copier_string(copier, mapping.build_id);
  StringId name = frame->deobfuscated_name ? frame->deobfuscated_name : frame->name;
  name = copier_string(copier, name);
  copier->frames[index] =
      builder_frame(copier->builder, name, builder_mapping(copier->builder, mapping),
                    frame->address, copier->symbols.items, frame->symbol_count);
  return copier->frames[index];
}

uint32_t copier_callsite(Copier *copier, uint32_t callsite) {
  const Trie *callsites = &copier->from->callsites;
  Indices *uncopied = &copier->uncopied;
  uncopied->count = 0;
  for (; callsite != NONE && copier->callsites[callsite] == NONE;
       callsite = callsites->parent[callsite])
    if (!VECTOR_PUSH(copier->builder->task, uncopied, callsite)) return NONE;
  uint32_t copy = callsite == NONE ? copier->root : copier->callsites[callsite];
  task_tick(copier->builder->task, uncopied->count);
  while (uncopied->count) {
    callsite = uncopied->items[--uncopied->count];
    copy = builder_callsite(copier->builder, copy, copy_frame(copier, callsites->key[callsite]));
    copier->callsites[callsite] = copy;
  }
  return copy;
}

static StringId copy_labels(Copier *copier, StringId labels) {
  size_t count = profile_label_count(copier->from, labels);
  if (!VECTOR_RESERVE(copier->builder->task, &copier->labels, count)) return NO_STRING;
  for (size_t i = 0; i < count; i++) {
    Label label = profile_label(copier->from, labels, i);
    copier->labels.items[i] =
        (Label){copier_string(copier, label.name), copier_string(copier, label.value)};
  }
  return builder_labels(copier->builder, copier->labels.items, count);
}

uint32_t copier_origin(Copier *copier, uint32_t index) {
  if (copier->origins[index] != NONE) return copier->origins[index];
  Builder *builder = copier->builder;
  const Origin *origin = &copier->from->origins.items[index];
  const Thread *thread = &copier->from->threads.items[origin->thread];
  const Process *process = &copier->from->processes.items[thread->process];
  uint32_t copy = builder_process(builder, process->pid, copier_string(copier, process->name));
  copy = builder_thread(builder, copy, thread->tid, copier_string(copier, thread->name));
  copier->origins[index] =
      builder_origin(builder, copy, origin->cpu, copy_labels(copier, origin->labels));
  return copier->origins[index];
}

bool copier_notes(Copier *copier) {
  Builder *builder = copier->builder;
  const Profile *from = copier->from;
  for (size_t i = 0; i < from->metadata.count; i++)
    builder_metadata(builder, profile_text(from, from->metadata.items[i].name),
                     profile_text(from, from->metadata.items[i].value));
  return task_add(builder->task, &builder->profile->lost_samples, from->lost_samples) &&
         task_add(builder->task, &builder->profile->problem_count, from->problem_count) &&
         task_ok(builder->task);
}
