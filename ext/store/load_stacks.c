#include "store/load_stacks.h"

#include "base/sort.h"
#include "model/hierarchy.h"
#include "model/profile.h"

static const TableSpec MAPPINGS = {
    .table = "stack_profile_mapping",
    .columns = {"id", "name", "build_id??", "start??", "end??", "exact_offset??", "load_bias??"}};
static const TableSpec SYMBOLS = {.table = "stack_profile_symbol",
                                  .columns = {"id", "symbol_set_id", "name", "source_file",
                                              "line_number", "flamegraph_column??",
                                              "flamegraph_start_line??"},
                                  .is_optional = true};
static const TableSpec FRAMES = {
    .table = "stack_profile_frame",
    .columns = {"id", "name", "mapping", "symbol_set_id?", "deobfuscated_name?", "rel_pc??"}};
static const TableSpec CALLSITES = {.table = "stack_profile_callsite",
                                    .columns = {"id", "parent_id", "frame_id"}};

typedef struct {
  IdIndex mappings, frames;
  bool has_symbols;
  Numbers symbol_ids, symbol_sets; // by symbol of the profile
  Numbers callsite_ids, parent_ids;
  Indices callsite_frames;
} Stacks;

// An address, of which nothing is known if the column holds anything but an integer.
static uint64_t row_address(const Row *row, int column) {
  sqlite3_value *value = row_value(row, column);
  int64_t address = 0;
  return value && value_to_integer(value, &address) ? (uint64_t)address : 0;
}

static bool load_mapping(Task *task, const Row *row) {
  Stacks *stacks = row->state;
  Mapping mapping = {row_string(task, row, 1), row_string(task, row, 2), row_address(row, 3),
                     row_address(row, 4),      row_address(row, 5),      row_address(row, 6)};
  return id_index_add(task, &stacks->mappings, row_id(task, row, 0, "id")) &&
         VECTOR_PUSH(task, &row->loader->builder->profile->mappings, mapping);
}

static bool load_symbol(Task *task, const Row *row) {
  Stacks *stacks = row->state;
  Symbol symbol = {row_string(task, row, 2), row_string(task, row, 3),
                   row_integer(task, row, 4, "line_number"),
                   symbol_position(row_integer(task, row, 5, "flamegraph_column")),
                   symbol_position(row_integer(task, row, 6, "flamegraph_start_line"))};
  // Complemented, so that an ascending sort puts the highest id, the outermost function, first.
  return VECTOR_PUSH(task, &stacks->symbol_ids, ~row_id(task, row, 0, "id")) &&
         VECTOR_PUSH(task, &stacks->symbol_sets, row_integer(task, row, 1, "symbol_set_id")) &&
         VECTOR_PUSH(task, &row->loader->builder->profile->symbols, symbol);
}

static bool sort_symbols_by(Task *task, Profile *profile, Stacks *stacks, const Numbers *keys) {
  size_t count = profile->symbols.count;
  uint32_t *order = sort_by_key(task, keys->items, count);
  if (order) {
    profile->symbols.capacity = count;
    column_reorder(task, &profile->symbols.items, sizeof(Symbol), order, count);
    column_reorder(task, &stacks->symbol_sets.items, sizeof(int64_t), order, count);
  }
  memory_free(order);
  return task_ok(task);
}

static bool find_symbols(Task *task, const Numbers *sets, int64_t set, Frame *frame) {
  size_t first = numbers_lower_bound(sets->items, sets->count, set);
  size_t end =
      set < INT64_MAX ? numbers_lower_bound(sets->items, sets->count, set + 1) : sets->count;
  frame->first_symbol = (uint32_t)first;
  frame->symbol_count = (uint32_t)(end - first);
  return end > first || row_dangles(task, "symbol_set_id", set, SYMBOLS.table);
}

static bool load_frame(Task *task, const Row *row) {
  Stacks *stacks = row->state;
  Frame frame = {.name = row_string(task, row, 1),
                 .deobfuscated_name = row_string(task, row, 4),
                 .address = row_address(row, 5)};
  int64_t mapping = row_integer(task, row, 2, "mapping");
  if (mapping != NO_NUMBER) {
    frame.mapping = id_index_row(&stacks->mappings, mapping);
    if (frame.mapping++ == NONE) return row_dangles(task, "mapping", mapping, MAPPINGS.table);
  }
  int64_t set = row_integer(task, row, 3, "symbol_set_id");
  return (set == NO_NUMBER || !stacks->has_symbols ||
          find_symbols(task, &stacks->symbol_sets, set, &frame)) &&
         id_index_add(task, &stacks->frames, row_id(task, row, 0, "id")) &&
         VECTOR_PUSH(task, &row->loader->builder->profile->frames, frame);
}

static bool load_callsite(Task *task, const Row *row) {
  Stacks *stacks = row->state;
  int64_t frame_id = row_id(task, row, 2, "frame_id");
  uint32_t frame = id_index_row(&stacks->frames, frame_id);
  if (frame == NONE) return row_dangles(task, "frame_id", frame_id, FRAMES.table);
  return VECTOR_PUSH(task, &stacks->callsite_ids, row_id(task, row, 0, "id")) &&
         VECTOR_PUSH(task, &stacks->parent_ids, row_integer(task, row, 1, "parent_id")) &&
         VECTOR_PUSH(task, &stacks->callsite_frames, frame);
}

static bool reorder_callsites(Task *task, Stacks *stacks, const uint32_t *order) {
  size_t count = stacks->callsite_ids.count;
  return order &&
         column_reorder(task, &stacks->callsite_ids.items, sizeof(int64_t), order, count) &&
         column_reorder(task, &stacks->parent_ids.items, sizeof(int64_t), order, count) &&
         column_reorder(task, &stacks->callsite_frames.items, sizeof(uint32_t), order, count);
}

static bool index_callsites(Task *task, const Numbers *ids, IdIndex *index) {
  id_index_free(index);
  for (size_t i = 0; i < ids->count && task_tick(task, 1); i++)
    id_index_add(task, index, ids->items[i]);
  return task_ok(task);
}

// Puts the callsites in order of id, with ancestors moved ahead, and hands them to the profile.
static bool place_callsites(Task *task, Stacks *stacks, Profile *profile) {
  const Numbers *ids = &stacks->callsite_ids;
  if (!numbers_ascend(ids->items, ids->count)) {
    uint32_t *by_id = sort_by_key(task, ids->items, ids->count);
    reorder_callsites(task, stacks, by_id);
    memory_free(by_id);
  }
  Hierarchy hierarchy = {0};
  if (task_ok(task) && index_callsites(task, ids, &profile->callsite_ids) &&
      parents_first(task, &profile->callsite_ids, stacks->parent_ids.items, &hierarchy) &&
      hierarchy.order && reorder_callsites(task, stacks, hierarchy.order))
    index_callsites(task, ids, &profile->callsite_ids);
  if (task_ok(task)) {
    profile->callsites = (Trie){
        .count = ids->count, .parent = hierarchy.parent, .key = stacks->callsite_frames.items};
    hierarchy.parent = stacks->callsite_frames.items = NULL;
    profile_check_stacks(task, profile);
  }
  hierarchy_free(&hierarchy);
  return task_ok(task) || task_locate(task, "table %s", CALLSITES.table);
}

bool load_stacks(Loader *loader) {
  Task *task = &loader->call->task;
  Profile *profile = loader->builder->profile;
  Stacks stacks = {.has_symbols = loader_has_table(loader, SYMBOLS.table)};
  if (loader_check(loader, &CALLSITES) &&
      loader_scan(loader, &MAPPINGS, NULL, load_mapping, &stacks) &&
      loader_scan(loader, &SYMBOLS, NULL, load_symbol, &stacks) &&
      sort_symbols_by(task, profile, &stacks, &stacks.symbol_ids) &&
      sort_symbols_by(task, profile, &stacks, &stacks.symbol_sets) &&
      loader_scan(loader, &FRAMES, NULL, load_frame, &stacks) &&
      loader_scan(loader, &CALLSITES, NULL, load_callsite, &stacks))
    place_callsites(task, &stacks, profile);
  id_index_free(&stacks.mappings);
  id_index_free(&stacks.frames);
  memory_free(stacks.symbol_ids.items);
  memory_free(stacks.symbol_sets.items);
  memory_free(stacks.callsite_ids.items);
  memory_free(stacks.parent_ids.items);
  memory_free(stacks.callsite_frames.items);
  return task_ok(task);
}
