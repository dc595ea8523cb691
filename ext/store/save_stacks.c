// Saves what samples refer to: stacks, processes, threads and labels.
#include "store/saver.h"

// In Perfetto's tables an unknown name is empty, not NULL.
static Cell name_cell(const Saver *saver, StringId name) {
  return name ? saver_text(saver, name) : cell_text(TEXT(""));
}

static Cell address_cell(uint64_t address) { return cell_integer((int64_t)address); }

static bool save_mappings(Saver *saver) {
  saver_start_table(saver, TABLE_MAPPING, "name, build_id, start, \"end\", exact_offset");
  for (size_t i = 0; i < saver->profile->mappings.count; i++) {
    const Mapping *mapping = &saver->profile->mappings.items[i];
    saver_add(saver, (Cell[]){name_cell(saver, mapping->name), name_cell(saver, mapping->build_id),
                              address_cell(mapping->start), address_cell(mapping->end),
                              address_cell(mapping->file_offset)});
  }
  return saver_finish_table(saver);
}

static bool save_symbols(Saver *saver) {
  const Profile *profile = saver->profile;
  saver_start_table(saver, TABLE_SYMBOL, "symbol_set_id, name, source_file, line_number, inlined");
  for (size_t i = 0; i < profile->frames.count; i++) {
    const Frame *frame = &profile->frames.items[i];
    Cell set = cell_integer(saver->inserter.next_id);
    for (uint32_t index = frame->symbol_count; index--;) {
      Symbol symbol = frame_function(profile, frame, index);
      saver_add(saver,
                (Cell[]){set, name_cell(saver, symbol.name), saver_text(saver, symbol.source_file),
                         cell_number(symbol.line), cell_integer(index > 0)});
    }
  }
  return saver_finish_table(saver);
}

static bool save_frames(Saver *saver) {
  saver_start_table(saver, TABLE_FRAME, "name, mapping, rel_pc, symbol_set_id, deobfuscated_name");
  size_t symbols_before = 0;
  for (size_t i = 0; i < saver->profile->frames.count; i++) {
    const Frame *frame = &saver->profile->frames.items[i];
    Cell set = frame->symbol_count ? saver_id(saver, TABLE_SYMBOL, symbols_before) : NULL_CELL;
    symbols_before += frame->symbol_count;
    saver_add(saver,
              (Cell[]){name_cell(saver, frame->name),
                       saver_id(saver, TABLE_MAPPING, frame->mapping), address_cell(frame->address),
                       set, saver_text(saver, frame->deobfuscated_name)});
  }
  return saver_finish_table(saver);
}

static bool save_callsites(Saver *saver) {
  const Trie *callsites = &saver->profile->callsites;
  uint32_t *depth = NEW_UNSET(&saver->call->task, uint32_t, callsites->count);
  saver_start_table(saver, TABLE_CALLSITE, "depth, parent_id, frame_id");
  for (size_t i = 0; i < callsites->count && task_ok(&saver->call->task); i++) {
    uint32_t parent = callsites->parent[i];
    depth[i] = parent == NONE ? 0 : depth[parent] + 1;
    saver_add(saver, (Cell[]){cell_integer(depth[i]),
                              parent == NONE ? NULL_CELL : saver_id(saver, TABLE_CALLSITE, parent),
                              saver_id(saver, TABLE_FRAME, callsites->key[i])});
  }
  memory_free(depth);
  return saver_finish_table(saver);
}

bool save_stacks(Saver *saver) {
  return save_mappings(saver) && save_symbols(saver) && save_frames(saver) && save_callsites(saver);
}

// The unknown thread and process are saved only where they are needed. A profile has at least one
// process, so that its upids never mean "all".
static void find_unknowns(Saver *saver) {
  const Profile *profile = saver->profile;
  for (size_t i = 0; i < profile->series.count; i++) {
    const Series *series = &profile->series.items[i];
    for (size_t row = 0; row < series->count && !saver->has_unknown_thread; row++)
      saver->has_unknown_thread = !profile->origins.items[series->origin[row]].thread;
  }
  saver->has_unknown_process = saver->has_unknown_thread || profile->processes.count == 1;
  for (size_t i = 1; i < profile->threads.count; i++)
    saver->has_unknown_process |= !profile->threads.items[i].process;
}

static bool save_processes(Saver *saver) {
  saver_start_table(saver, TABLE_PROCESS, "id, pid, name");
  saver->inserter.next_id += !saver->has_unknown_process;
  for (size_t i = !saver->has_unknown_process; i < saver->profile->processes.count; i++) {
    const Process *process = &saver->profile->processes.items[i];
    saver_add(saver, (Cell[]){saver_id(saver, TABLE_PROCESS, i), cell_number(process->pid),
                              saver_text(saver, process->name)});
  }
  return saver_finish_table(saver);
}

static bool save_threads(Saver *saver) {
  const Profile *profile = saver->profile;
  saver_start_table(saver, TABLE_THREAD, "id, tid, name, upid, is_main_thread");
  saver->inserter.next_id += !saver->has_unknown_thread;
  for (size_t i = !saver->has_unknown_thread; i < profile->threads.count; i++) {
    const Thread *thread = &profile->threads.items[i];
    int64_t pid = profile->processes.items[thread->process].pid;
    bool has_ids = pid != NO_NUMBER && thread->tid != NO_NUMBER;
    saver_add(saver, (Cell[]){saver_id(saver, TABLE_THREAD, i), cell_number(thread->tid),
                              saver_text(saver, thread->name),
                              saver_id(saver, TABLE_PROCESS, thread->process),
                              has_ids ? cell_integer(pid == thread->tid) : NULL_CELL});
  }
  return saver_finish_table(saver);
}

static bool save_labels(Saver *saver) {
  const Profile *profile = saver->profile;
  size_t sets = pool_id_limit(&profile->label_sets);
  saver->label_set_ids = NEW_UNSET(&saver->call->task, int64_t, sets);
  if (!saver->label_set_ids) return false;
  saver->label_set_ids[NO_STRING] = NO_NUMBER;
  saver_start_table(saver, TABLE_LABEL, "label_set_id, name, value");
  for (StringId set = 1; set < sets; set++) {
    saver->label_set_ids[set] = saver->inserter.next_id;
    for (size_t i = 0; i < profile_label_count(profile, set); i++) {
      Label label = profile_label(profile, set, i);
      saver_add(saver, (Cell[]){cell_integer(saver->label_set_ids[set]),
                                saver_text(saver, label.name), saver_text(saver, label.value)});
    }
  }
  return saver_finish_table(saver);
}

bool save_origins(Saver *saver) {
  find_unknowns(saver);
  return save_processes(saver) && save_threads(saver) && save_labels(saver);
}
