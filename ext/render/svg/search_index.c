// The stacks are one tree, written depth-first as numbers. A row is FUNCTION * 6 + SHAPE * 2 +
// LAST, then, unless its shape is BARE_PARENT, a weight for each column. viewer.js reads it.
#include "render/svg/search_index.h"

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
  int64_t steps[2 * SIDE_COUNT]; // what all of a column's weights are multiples of
  bool *is_written;
  uint32_t *heads; // a row's first number
  uint32_t *below; // the bytes of a row's descendants; while writing, where its next child goes
  size_t rows_size;

  uint32_t *numbers; // by function: its position in `functions`, or NONE
  uint32_t function_count;
  Pool library_numbers;
  Buffer functions, libraries;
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

// A function is its name, then LIBRARY * 2 + whether either is cut short. Both count from 1.
static void add_function(Index *index, uint32_t frame) {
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
                !text_fits(function.map_name, LONGEST_NAME_COLUMNS);
  buffer_append(&index->functions, TEXT("\","));
  buffer_append_integer(&index->functions, (int64_t)library * 2 + is_cut);
  index->numbers[frame] = ++index->function_count;
}

// Gives its length. `into` is NULL to only measure.
static inline uint32_t put_number(char *into, uint64_t number) {
  uint32_t size = 1;
  for (uint64_t rest = number; rest >= BASE; rest /= BASE) size++;
  for (uint32_t at = size; into && at-- > 0; number /= BASE)
    into[at] = DIGITS[number % BASE + (at + 1 < size ? BASE : 0)];
  return size;
}

static inline uint32_t put_row(const Index *index, uint32_t row, char *into) {
  uint32_t size = put_number(into, index->heads[row]);
  for (size_t i = 0; index->heads[row] % 6 / 2 != BARE_PARENT && i < index->column_count; i++) {
    int64_t weight = index->columns[i][row], step = index->steps[i];
    size += put_number(into ? into + size : NULL, (uint64_t)(step == 1 ? weight : weight / step));
  }
  return size;
}

// Its children must have been measured.
static inline uint32_t measure_row(Index *index, uint32_t row, uint32_t function, bool is_last) {
  bool has_weight = false;
  for (size_t i = 0; i < index->column_count; i++) has_weight |= index->columns[i][row] != 0;
  unsigned shape = !index->below[row] ? LEAF : has_weight ? PARENT : BARE_PARENT;
  index->heads[row] = function * 6 + shape * 2 + is_last;
  return put_row(index, row, NULL);
}

// Starts anew, and marks the ancestors of the rows to write. False if it runs out of room, after
// *measured rows. Knowing the sizes lets both passes go through memory in order.
static bool measure_rows(Index *index, size_t room, size_t *measured) {
  const Forest *forest = &index->picture->forest;
  index->functions.size = index->libraries.size = index->rows_size = index->function_count = 0;
  pool_free(&index->library_numbers);
  index->library_numbers = (Pool){0};
  memset(index->numbers, 0xff, forest->frame_count * sizeof *index->numbers);
  memset(index->below, 0, (forest->count + 1) * sizeof *index->below);
  *measured = 0;
  for (uint32_t row = index->root; row-- > 0 && task_tick(index->task, 1);) {
    if (!index->is_written[row]) continue;
    uint32_t parent = parent_of(index, row), frame = forest->frame[row];
    if (index->numbers[frame] == NONE) add_function(index, frame);
    uint32_t size = measure_row(index, row, index->numbers[frame], !index->below[parent]);
    index->is_written[parent] = true;
    index->below[parent] += size + index->below[row];
    index->rows_size += size;
    if (index->rows_size + index->functions.size + index->libraries.size > room) return false;
    ++*measured;
  }
  index->rows_size += measure_row(index, index->root, 0, true);
  return true;
}

static void append_rows(Index *index, Buffer *out) {
  char *rows = task_tick(index->task, index->root) ? buffer_reserve(out, index->rows_size) : NULL;
  if (!rows) return;
  index->below[index->root] = put_row(index, index->root, rows);
  for (uint32_t row = 0; row < index->root; row++) {
    if (!index->is_written[row]) continue;
    uint32_t *next = &index->below[parent_of(index, row)];
    uint32_t end = *next + put_row(index, row, rows + *next);
    *next = end + index->below[row];
    index->below[row] = end;
  }
  out->size += index->rows_size;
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
  index->is_written[parent_of(index, row)] |= index->is_written[row];
  index->is_written[row] = false;
  for (size_t i = 0; i < index->column_count; i++)
    index->columns[sides + i % sides][parent_of(index, row)] += index->columns[i][row];
}

static void keep_heaviest(Index *index, size_t room, size_t measured) {
  uint32_t *order = rank_rows(index);
  for (size_t side = 0; side < index->picture->side_count; side++) {
    index->steps[index->column_count] = index->steps[side];
    index->columns[index->column_count++] = NEW(index->task, int64_t, (size_t)index->root + 1);
  }
  size_t kept = index->root;
  while (order && task_ok(index->task)) {
    for (size_t wanted = (measured < kept ? measured : kept) * 3 / 4; kept > wanted;)
      leave_out(index, order[--kept]);
    if (measure_rows(index, room, &measured)) break;
  }
  memory_free(order);
}

static void append_index(Index *index, Buffer *out) {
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
  append_rows(index, out);
  buffer_append(out, TEXT("\"}"));
}

bool search_index_write(const Picture *picture, size_t room, Buffer *out) {
  Task *task = out->task;
  const Forest *forest = &picture->forest;
  Index index = {task,
                 picture,
                 (uint32_t)forest->count,
                 .is_written = NEW(task, bool, forest->count + 1),
                 .heads = NEW_UNSET(task, uint32_t, forest->count + 1),
                 .below = NEW_UNSET(task, uint32_t, forest->count + 1),
                 .numbers = NEW_UNSET(task, uint32_t, forest->frame_count),
                 .functions = {.task = task},
                 .libraries = {.task = task}};
  size_t measured = 0;
  if (task_ok(task) && gather_weights(&index) && !measure_rows(&index, room, &measured))
    keep_heaviest(&index, room / 2, measured / 2);
  append_index(&index, out);
  for (size_t i = 0; i < index.column_count; i++) memory_free(index.columns[i]);
  memory_free(index.is_written);
  memory_free(index.heads);
  memory_free(index.below);
  memory_free(index.numbers);
  pool_free(&index.library_numbers);
  buffer_free(&index.functions);
  buffer_free(&index.libraries);
  return task_ok(task);
}
