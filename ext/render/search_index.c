// The stacks are one tree, written depth-first as numbers. A row is FUNCTION * 6 + SHAPE * 2 +
// LAST, then, unless its shape is BARE_PARENT, a weight for each column. viewer.js reads it.
#include "render/search_index.h"

#include "base/sort.h"
#include "render/escape.h"

enum { LEAF, PARENT, BARE_PARENT };

// A number's last digit comes from the first half, and the digits before it from the second.
static const char DIGITS[] = "#$%'()*+,-./0123456789:;=?@ABCDEFGHIJKLMNOPQ"
                             "RSTUVWXYZ[]^_`abcdefghijklmnopqrstuvwxyz{|}~";
enum { BASE = (sizeof DIGITS - 1) / 2 };

// Arrays are by row of the forest, and have one more item for `root`, which is above them all.
typedef struct {
  Task *task;
  const Picture *picture;
  uint32_t root;
  // One for each side; then, if rows are left out, one for each side's weight in those.
  int64_t *columns[2 * SIDE_COUNT];
  size_t column_count;
  int64_t steps[SIDE_COUNT]; // what all of a side's weights are multiples of
  bool *is_written;
  uint32_t *first_child, *next_sibling;

  uint32_t *numbers; // by function: its position in `functions`, or NONE
  uint32_t function_count;
  Pool library_numbers;
  Buffer rows, functions, libraries;
} Index;

static uint32_t parent_of(const Index *index, uint32_t row) {
  uint32_t caller = index->picture->caller[row];
  return caller == NONE ? index->root : caller;
}

static int64_t common_divisor(int64_t a, int64_t b) {
  while (b) {
    int64_t rest = a % b;
    a = b;
    b = rest;
  }
  return a;
}

// No sum overflows, as the picture has added up the magnitudes.
static bool gather_weights(Index *index) {
  const Picture *picture = index->picture;
  for (size_t side = 0; side < picture->side_count; side++) {
    int64_t *weights = NEW(index->task, int64_t, (size_t)index->root + 1);
    if (!weights) return false;
    index->columns[index->column_count++] = weights;
    const int64_t *self = picture->scene->sides[side].self.items;
    for (uint32_t row = 0; row < index->root; row++) {
      if (!self[row] || picture->owner[row] == NONE) continue;
      int64_t weight = self[row] < 0 ? -self[row] : self[row];
      weights[picture->owner[row]] += weight;
      index->is_written[picture->owner[row]] = true;
      if (index->steps[side] != 1) index->steps[side] = common_divisor(weight, index->steps[side]);
    }
    if (!index->steps[side]) index->steps[side] = 1;
  }
  return task_tick(index->task, index->root);
}

// Also marks the ancestors of the rows to write.
static bool link_rows(Index *index) {
  memset(index->first_child, 0xff, ((size_t)index->root + 1) * sizeof *index->first_child);
  index->next_sibling[index->root] = NONE;
  for (uint32_t row = index->root; row-- > 0;) {
    if (!index->is_written[row]) continue;
    uint32_t parent = parent_of(index, row);
    index->is_written[parent] = true;
    index->next_sibling[row] = index->first_child[parent];
    index->first_child[parent] = row;
  }
  return task_tick(index->task, index->root);
}

static void append_number(Buffer *out, uint64_t number) {
  char written[16];
  size_t start = sizeof written;
  written[--start] = DIGITS[number % BASE];
  for (number /= BASE; number; number /= BASE) written[--start] = DIGITS[BASE + number % BASE];
  buffer_append(out, (Text){written + start, sizeof written - start});
}

// A function is its name, then LIBRARY * 2 + whether either is cut short. Both count from 1.
static uint32_t function_number(Index *index, uint32_t frame) {
  if (index->numbers[frame] != NONE) return index->numbers[frame];
  Function function = picture_function(index->picture, frame);
  size_t known = index->library_numbers.entries.count;
  StringId library = pool_intern(index->task, &index->library_numbers, function.map_name);
  if (library > known) {
    buffer_append(&index->libraries, TEXT(",\""));
    append_escaped(&index->libraries, function.map_name, FOR_JSON);
    buffer_append_char(&index->libraries, '"');
  }
  buffer_append(&index->functions, TEXT(",\""));
  bool is_cut = append_escaped(&index->functions, function.name, FOR_JSON) ||
                count_columns(function.map_name, LONGEST_NAME_COLUMNS) > LONGEST_NAME_COLUMNS;
  buffer_append(&index->functions, TEXT("\","));
  buffer_append_integer(&index->functions, (int64_t)library * 2 + is_cut);
  return index->numbers[frame] = ++index->function_count;
}

static void write_row(Index *index, uint32_t row) {
  const Picture *picture = index->picture;
  bool has_weight = false;
  for (size_t i = 0; i < index->column_count; i++) has_weight |= index->columns[i][row] != 0;
  unsigned shape = index->first_child[row] == NONE ? LEAF : has_weight ? PARENT : BARE_PARENT;
  uint64_t function = row == index->root ? 0 : function_number(index, picture->forest.frame[row]);
  append_number(&index->rows, function * 6 + shape * 2 + (index->next_sibling[row] == NONE));
  for (size_t i = 0; shape != BARE_PARENT && i < index->column_count; i++)
    append_number(&index->rows,
                  (uint64_t)(index->columns[i][row] / index->steps[i % picture->side_count]));
}

// Starts anew. False if it runs out of room, after *written rows.
static bool write_rows(Index *index, size_t room, size_t *written) {
  index->rows.size = index->functions.size = index->libraries.size = index->function_count = 0;
  pool_free(&index->library_numbers);
  index->library_numbers = (Pool){0};
  memset(index->numbers, 0xff, index->picture->forest.frame_count * sizeof(uint32_t));
  *written = 0;
  for (uint32_t row = index->root; row != NONE && task_tick(index->task, 1); ++*written) {
    write_row(index, row);
    size_t size = index->rows.size + index->functions.size + index->libraries.size;
    if (size > room && row != index->root) return false;
    if (index->first_child[row] != NONE) {
      row = index->first_child[row];
      continue;
    }
    while (row != index->root && index->next_sibling[row] == NONE) row = parent_of(index, row);
    row = index->next_sibling[row];
  }
  return true;
}

// Heaviest subtree first, and so parents before children. The caller frees them.
static uint32_t *rank_rows(const Index *index) {
  int64_t *keys = NEW(index->task, int64_t, (size_t)index->root + 1);
  if (!keys) return NULL;
  for (uint32_t row = index->root; row-- > 0;) {
    // Scaled down, so that the sum of two sides cannot overflow.
    for (size_t i = 0; i < index->column_count; i++)
      keys[row] -= index->columns[i][row] / 4 + (index->columns[i][row] > 0);
    keys[parent_of(index, row)] += keys[row];
  }
  uint32_t *order = sort_by_key(index->task, keys, index->root);
  memory_free(keys);
  return order;
}

// Gives the weight of a row, whose children are gone, to its parent as missing.
static void leave_out(Index *index, uint32_t row) {
  size_t sides = index->picture->side_count;
  index->is_written[row] = false;
  for (size_t i = 0; i < index->column_count; i++)
    index->columns[sides + i % sides][parent_of(index, row)] += index->columns[i][row];
}

static void write_heaviest(Index *index, size_t room, size_t written) {
  uint32_t *order = rank_rows(index);
  for (size_t side = 0; side < index->picture->side_count; side++)
    index->columns[index->column_count++] = NEW(index->task, int64_t, (size_t)index->root + 1);
  size_t kept = index->root;
  while (order && task_ok(index->task)) {
    for (size_t wanted = (written < kept ? written : kept) * 3 / 4; kept > wanted;)
      leave_out(index, order[--kept]);
    if (link_rows(index) && write_rows(index, room, &written)) break;
  }
  memory_free(order);
}

static void append_index(const Index *index, Buffer *out) {
  buffer_printf(out, "{\"digits\":\"%s\",\"columns\":%zu,\"sides\":[", DIGITS, index->column_count);
  for (size_t side = 0; side < index->picture->side_count; side++)
    buffer_printf(out, "%s{\"step\":%lld,\"whole\":%lld}", side ? "," : "",
                  (long long)index->steps[side],
                  (long long)index->picture->scene->sides[side].magnitude);
  buffer_append(out, TEXT("],\"libraries\":[null"));
  buffer_append(out, buffer_text(&index->libraries));
  buffer_append(out, TEXT("],\"functions\":[null,0"));
  buffer_append(out, buffer_text(&index->functions));
  buffer_append(out, TEXT("],\"rows\":\""));
  buffer_append(out, buffer_text(&index->rows));
  buffer_append(out, TEXT("\"}"));
}

bool search_index_write(const Picture *picture, size_t room, Buffer *out) {
  Task *task = picture->task;
  const Forest *forest = &picture->forest;
  Index index = {task,
                 picture,
                 (uint32_t)forest->count,
                 .is_written = NEW(task, bool, forest->count + 1),
                 .first_child = NEW_UNSET(task, uint32_t, forest->count + 1),
                 .next_sibling = NEW_UNSET(task, uint32_t, forest->count + 1),
                 .numbers = NEW_UNSET(task, uint32_t, forest->frame_count),
                 .rows = {.task = task},
                 .functions = {.task = task},
                 .libraries = {.task = task}};
  size_t written = 0;
  if (task_ok(task) && gather_weights(&index) && link_rows(&index) &&
      !write_rows(&index, room, &written))
    write_heaviest(&index, room / 2, written / 2);
  append_index(&index, out);
  for (size_t i = 0; i < index.column_count; i++) memory_free(index.columns[i]);
  memory_free(index.is_written);
  memory_free(index.first_child);
  memory_free(index.next_sibling);
  memory_free(index.numbers);
  pool_free(&index.library_numbers);
  buffer_free(&index.rows);
  buffer_free(&index.functions);
  buffer_free(&index.libraries);
  return task_ok(task);
}
