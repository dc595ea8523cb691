#include "io/columns.h"

#include "base/parallel.h"
#include "base/sort.h"
#include "io/protobuf.h"

enum {
  BLOCK_VALUES = 1 << 15,
  TEXT_PIECE_BYTES = 1 << 20,
  LEAST_BLOCK_BYTES = 5, // its five numbers
  THREAD_WORTHY_BLOCKS = 2,
  LEAST_COMPRESSED_BYTES = 48,
  ZSTD_LEVEL = 1,
};

void column_coder_free(ColumnCoder *coder) {
  zstd_free(&coder->zstd);
  VECTOR_FREE(&coder->codes);
  VECTOR_FREE(&coder->planes);
}

// ---- Numbers.

void number_write(Buffer *out, int64_t number) {
  proto_put_varint(out, (uint64_t)number << 1 ^ (number < 0 ? UINT64_MAX : 0));
}

int64_t number_read(Task *task, Text *rest) {
  uint64_t zigzag = 0;
  if (!proto_take_varint(rest, &zigzag)) task_fail(task, "a number is malformed");
  return (int64_t)(zigzag >> 1 ^ (0 - (zigzag & 1)));
}

// ---- Pieces: bytes after their stored size, which is less than their own if they are compressed.

static void piece_write(Buffer *out, ColumnCoder *coder, Text bytes) {
  char *room = buffer_reserve(out, MOST_VARINT_BYTES + bytes.size);
  if (!room) return;
  // A frame that saves little is not worth the time that every later reader would spend on it.
  char *frame = room + MOST_VARINT_BYTES;
  size_t size = bytes.size < LEAST_COMPRESSED_BYTES
                    ? 0
                    : zstd_compress(out->task, &coder->zstd, ZSTD_LEVEL, bytes, frame,
                                    bytes.size - bytes.size / 16);
  Text stored = size ? (Text){frame, size} : bytes;
  char *at = proto_encode_varint(room, stored.size * 2);
  memmove(at, stored.data, stored.size);
  out->size = (size_t)(at - out->data) + stored.size;
}

static Text piece_take(Task *task, Text *rest, size_t size) {
  uint64_t stored = (uint64_t)number_read(task, rest);
  if (stored > size || stored > rest->size) task_fail(task, "a piece has an impossible size");
  if (!task_ok(task)) return TEXT("");
  Text piece = text_head(*rest, (size_t)stored);
  *rest = text_from(*rest, piece.size);
  return piece;
}

bool column_write_text(Buffer *out, ColumnCoder *coder, Text text) {
  while (text.size && task_tick(out->task, text.size / 16)) {
    size_t size = text.size < TEXT_PIECE_BYTES ? text.size : TEXT_PIECE_BYTES;
    piece_write(out, coder, text_head(text, size));
    text = text_from(text, size);
  }
  return task_ok(out->task);
}

bool column_read_text(Task *task, Text *rest, ColumnCoder *coder, char *into, size_t size) {
  for (size_t at = 0; at < size && task_tick(task, size / 16); at += TEXT_PIECE_BYTES) {
    size_t wanted = size - at < TEXT_PIECE_BYTES ? size - at : TEXT_PIECE_BYTES;
    Text piece = piece_take(task, rest, wanted);
    if (piece.size == wanted)
      memcpy(into + at, piece.data, wanted);
    else if (task_ok(task))
      zstd_decompress(task, &coder->zstd, piece, into + at, wanted);
  }
  return task_ok(task);
}

// ---- Blocks. All arithmetic wraps around at 64 bits, so any values come back as they were.

// A code is base + scale * (the number that its bytes in the planes spell).
typedef struct {
  uint64_t coding, plane_count, start, base, scale;
} BlockHead;

static size_t block_count(size_t values) { return (values + BLOCK_VALUES - 1) / BLOCK_VALUES; }

// The values of the blocks from `first` up to `end`.
static Integers blocks_of(Integers all, size_t first, size_t end) {
  size_t from = first * BLOCK_VALUES, to = end * BLOCK_VALUES;
  return (Integers){(char *)all.first + from * all.stride, (to < all.count ? to : all.count) - from,
                    all.size, all.stride, all.renumbered};
}

static bool coder_reserve(Task *task, ColumnCoder *coder, size_t count, size_t planes) {
  return VECTOR_RESERVE(task, &coder->codes, count) &&
         VECTOR_RESERVE(task, &coder->planes, count * planes);
}

static void head_write(Buffer *out, BlockHead head) {
  const uint64_t numbers[] = {head.coding, head.plane_count, head.start, head.base, head.scale};
  for (size_t i = 0; i < COUNT_OF(numbers); i++) number_write(out, (int64_t)numbers[i]);
}

static BlockHead head_read(Task *task, Text *rest) {
  uint64_t numbers[LEAST_BLOCK_BYTES];
  for (size_t i = 0; i < COUNT_OF(numbers); i++) numbers[i] = (uint64_t)number_read(task, rest);
  BlockHead head = {numbers[0], numbers[1], numbers[2], numbers[3], numbers[4]};
  if (head.coding > CODING_OPTIONAL || head.plane_count > sizeof(uint64_t))
    task_fail(task, "a block has an unknown coding");
  return head;
}

static void gather(Integers block, uint64_t *values) {
  const char *at = block.first;
  if (block.size == sizeof(uint32_t))
    for (size_t i = 0; i < block.count; i++) values[i] = *(const uint32_t *)(at + i * block.stride);
  else
    for (size_t i = 0; i < block.count; i++) values[i] = *(const uint64_t *)(at + i * block.stride);
  for (size_t i = 0; block.renumbered && i < block.count; i++)
    values[i] = block.renumbered[values[i]];
}

// Turns values into codes, in place, and gives the block's `start`.
static uint64_t encode(Coding coding, uint64_t *codes, size_t count) {
  // The first difference is made to equal the second, so that it does not widen the block.
  uint64_t start = coding != CODING_DELTA ? 0 : count > 1 ? 2 * codes[0] - codes[1] : codes[0];
  uint64_t last = start, next = 0;
  if (coding == CODING_DELTA) {
    for (size_t i = 0; i < count; i++) {
      uint64_t value = codes[i];
      codes[i] = value - last;
      last = value;
    }
  } else if (coding == CODING_FIRST_USE) {
    for (size_t i = 0; i < count; i++) {
      uint64_t value = codes[i];
      codes[i] = value == next ? 0 : value + 1;
      next = value >= next ? value + 1 : next;
    }
  } else if (coding == CODING_OPTIONAL) {
    for (size_t i = 0; i < count; i++)
      codes[i] = (int64_t)codes[i] == INT64_MIN ? 0 : codes[i] + ((int64_t)codes[i] >= 0);
  }
  return start;
}

// Takes the base off the codes and divides them by the scale, as times in microseconds allow.
static void narrow(BlockHead *head, uint64_t *codes, size_t count) {
  int64_t least = INT64_MAX;
  for (size_t i = 0; i < count; i++) least = (int64_t)codes[i] < least ? (int64_t)codes[i] : least;
  head->base = (uint64_t)least;
  for (size_t i = 0; i < count && head->scale != 1; i++)
    if (codes[i] != head->base) head->scale = common_divisor(codes[i] - head->base, head->scale);
  uint64_t bits = 0;
  if (head->scale == 1)
    for (size_t i = 0; i < count; i++) bits |= codes[i] -= head->base;
  else if (head->scale)
    for (size_t i = 0; i < count; i++) bits |= codes[i] = (codes[i] - head->base) / head->scale;
  for (; bits; bits >>= 8) head->plane_count++;
}

static void block_write(Buffer *out, ColumnCoder *coder, Coding coding, Integers block) {
  if (!coder_reserve(out->task, coder, block.count, 1)) return;
  uint64_t *codes = coder->codes.items;
  char *restrict plane = coder->planes.items;
  gather(block, codes);
  BlockHead head = {.coding = coding, .start = encode(coding, codes, block.count)};
  narrow(&head, codes, block.count);
  head_write(out, head);
  for (unsigned shift = 0; shift < 8 * head.plane_count; shift += 8) {
    for (size_t i = 0; i < block.count; i++) plane[i] = (char)(codes[i] >> shift);
    piece_write(out, coder, (Text){plane, block.count});
  }
}

// Inlined for a constant number of planes, this loop becomes vector instructions.
static inline __attribute__((always_inline)) void join_planes(const unsigned char *const *planes,
                                                              size_t plane_count,
                                                              uint64_t *restrict codes,
                                                              size_t count) {
  for (size_t i = 0; i < count; i++) {
    uint32_t halves[2] = {0, 0};
    for (size_t plane = 0; plane < plane_count; plane++)
      halves[plane / 4] |= (uint32_t)planes[plane][i] << 8 * (plane % 4);
    codes[i] = (uint64_t)halves[1] << 32 | halves[0];
  }
}

// Leaves in the coder what the planes spell.
static bool read_planes(Task *task, Text *rest, ColumnCoder *coder, size_t plane_count,
                        size_t count) {
  const unsigned char *planes[sizeof(uint64_t)] = {0};
  for (size_t i = 0; i < plane_count; i++) {
    Text piece = piece_take(task, rest, count);
    char *room = coder->planes.items + i * count;
    if (!task_ok(task) ||
        (piece.size < count && !zstd_decompress(task, &coder->zstd, piece, room, count)))
      return false;
    planes[i] = (const unsigned char *)(piece.size < count ? room : piece.data);
  }
  uint64_t *codes = coder->codes.items;
  switch (plane_count) {
  case 0: memset(codes, 0, count * sizeof *codes); break;
  case 1: join_planes(planes, 1, codes, count); break;
  case 2: join_planes(planes, 2, codes, count); break;
  case 3: join_planes(planes, 3, codes, count); break;
  case 8: join_planes(planes, 8, codes, count); break;
  default: join_planes(planes, plane_count, codes, count);
  }
  return true;
}

// Turns what the planes spell into values, in place.
static void decode(BlockHead head, uint64_t *codes, size_t count) {
  if (head.scale > 1 || (head.plane_count && !head.scale))
    for (size_t i = 0; i < count; i++) codes[i] *= head.scale;
  uint64_t base = head.base, last = head.start, next = 0;
  switch (head.coding) {
  case CODING_DELTA:
    for (size_t i = 0; i < count; i++) codes[i] = last += base + codes[i];
    break;
  case CODING_FIRST_USE:
    // Without branches, as a new index follows no pattern that could be predicted.
    for (size_t i = 0; i < count; i++) {
      uint64_t code = base + codes[i], after = code + ((next + 1) & (0 - (uint64_t)!code));
      codes[i] = after - 1;
      next = after > next ? after : next;
    }
    break;
  case CODING_OPTIONAL:
    for (size_t i = 0; i < count; i++) {
      uint64_t code = base + codes[i];
      codes[i] = !code ? (uint64_t)INT64_MIN : code - ((int64_t)(code - 1) >= 0);
    }
    break;
  default:
    for (size_t i = 0; base && i < count; i++) codes[i] += base;
  }
}

// A limit is below 2^63, so a value is in range if neither it nor its distance below is negative.
static bool are_below(const uint64_t *values, size_t count, uint64_t limit) {
  uint64_t signs = 0;
  for (size_t i = 0; i < count; i++) signs |= values[i] | (limit - 1 - values[i]);
  return (int64_t)signs >= 0;
}

static void scatter(const uint64_t *restrict values, Integers block) {
  char *restrict at = block.first;
  if (block.size == sizeof(uint64_t))
    for (size_t i = 0; i < block.count; i++) *(uint64_t *)(at + i * block.stride) = values[i];
  else if (block.stride == sizeof(uint32_t))
    for (size_t i = 0; i < block.count; i++) ((uint32_t *)at)[i] = (uint32_t)values[i];
  else
    for (size_t i = 0; i < block.count; i++)
      *(uint32_t *)(at + i * block.stride) = (uint32_t)values[i];
}

static void block_read(Task *task, Text *rest, ColumnCoder *coder, uint64_t limit, Integers block) {
  BlockHead head = head_read(task, rest);
  if (!task_ok(task) || !coder_reserve(task, coder, block.count, head.plane_count) ||
      !read_planes(task, rest, coder, head.plane_count, block.count))
    return;
  decode(head, coder->codes.items, block.count);
  if (limit && !are_below(coder->codes.items, block.count, limit))
    task_fail(task, "a number is out of range");
  scatter(coder->codes.items, block);
}

// ---- Columns: each thread takes a run of blocks.

typedef struct {
  Integers integers;
  unsigned parts;
  ColumnCoder *coder; // part 0's
  Coding coding;
  Buffer *outs[MOST_WORKERS];
  uint64_t limit;
  Text ins[MOST_WORKERS];
} Job;

static size_t first_block(const Job *job, unsigned part) {
  return block_count(job->integers.count) * part / job->parts;
}

static void run_part(Task *task, void *shared, unsigned part) {
  Job *job = shared;
  ColumnCoder own = {0}, *coder = part ? &own : job->coder;
  Buffer *out = job->outs[part];
  if (out) out->task = task;
  for (size_t i = first_block(job, part); i < first_block(job, part + 1); i++) {
    Integers block = blocks_of(job->integers, i, i + 1);
    if (!task_tick(task, block.count / 8)) break;
    if (out)
      block_write(out, coder, job->coding, block);
    else
      block_read(task, &job->ins[part], coder, job->limit, block);
  }
  column_coder_free(&own);
}

static Job job_for(const Task *task, ColumnCoder *coder, Integers integers) {
  return (Job){.integers = integers,
               .parts = parallel_parts(task, block_count(integers.count), THREAD_WORTHY_BLOCKS),
               .coder = coder};
}

bool column_write(Buffer *out, ColumnCoder *coder, Coding coding, Integers integers) {
  if (!task_ok(out->task)) return false;
  Job job = job_for(out->task, coder, integers);
  Buffer later[MOST_WORKERS] = {0};
  job.coding = coding;
  for (unsigned part = 0; part < job.parts; part++) job.outs[part] = part ? &later[part] : out;
  parallel_run(out->task, job.parts, run_part, &job);
  for (unsigned part = 1; part < job.parts; part++) {
    buffer_append(out, buffer_text(&later[part]));
    buffer_free(&later[part]);
  }
  return task_ok(out->task);
}

static bool skip_blocks(Task *task, Text *rest, size_t count) {
  for (size_t i = 0; i < count && task_tick(task, 1); i++)
    for (uint64_t planes = head_read(task, rest).plane_count; planes && task_ok(task); planes--)
      piece_take(task, rest, BLOCK_VALUES);
  return task_ok(task);
}

bool column_skip(Task *task, Text *rest, size_t count) {
  return skip_blocks(task, rest, block_count(count));
}

bool column_read(Task *task, Text *rest, ColumnCoder *coder, uint64_t limit, Integers integers) {
  if (!task_ok(task)) return false;
  Job job = job_for(task, coder, integers);
  job.limit = limit;
  job.ins[0] = *rest;
  for (unsigned part = 1; part < job.parts; part++) {
    skip_blocks(task, rest, first_block(&job, part) - first_block(&job, part - 1));
    job.ins[part] = *rest;
  }
  if (task_ok(task) && parallel_run(task, job.parts, run_part, &job))
    *rest = job.ins[job.parts - 1];
  return task_ok(task);
}

bool column_write_constant(Buffer *out, int64_t value, size_t count) {
  for (size_t i = 0; i < block_count(count); i++)
    head_write(out, (BlockHead){.base = (uint64_t)value});
  return task_ok(out->task);
}

bool column_take_constant(Text *rest, int64_t value, size_t count) {
  Task trial = {0};
  Text ahead = *rest;
  for (size_t i = 0; i < block_count(count); i++) {
    BlockHead head = head_read(&trial, &ahead);
    if (!task_ok(&trial) || head.coding || head.plane_count || head.base != (uint64_t)value)
      return false;
  }
  *rest = ahead;
  return true;
}

bool column_may_fit(Text rest, uint64_t count) {
  return count <= rest.size / LEAST_BLOCK_BYTES * (uint64_t)BLOCK_VALUES;
}
