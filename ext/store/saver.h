// What the parts of saving share.
#pragma once

#include "store/inserter.h"

typedef struct {
  Call *call;
  const Profile *profile;
  const char *schema, *name;
  // A row of the profile has the id `first` plus its index. `last` is the last id given out.
  IdRange ranges[RANGED_TABLE_COUNT];
  int64_t *label_set_ids; // by the profile's label set
  bool has_unknown_thread, has_unknown_process;
  uint64_t rows_saved, rows_in_all;
  Inserter inserter;
} Saver;

// One table at a time. Starting a table again continues its ids.
void saver_start_table(Saver *saver, RangedTable table, const char *columns);
bool saver_add(Saver *saver, const Cell *cells);
bool saver_finish_table(Saver *saver);

static inline Cell saver_id(const Saver *saver, RangedTable table, size_t index) {
  return cell_integer(saver->ranges[table].first + (int64_t)index);
}
static inline Cell saver_text(const Saver *saver, StringId id) {
  return cell_text(profile_text(saver->profile, id));
}

bool save_stacks(Saver *saver);
bool save_origins(Saver *saver);
bool save_series(Saver *saver, uint32_t series);
