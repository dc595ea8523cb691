#include "io/chunks.h"

#include "base/bounds.h"
#include "base/buffer.h"
#include "base/os.h"
#include "base/parallel.h"

// A piece fits the cache of one core, so it is still there when it is scanned.
enum { PIECE_BYTES = 256 << 10, PIECES_PER_THREAD = 3 };
enum { RING_SIZE = CHUNK_SLOTS - 1, SPANNING_SLOT = RING_SIZE };

// The bytes between two cuts. Fewer than PIECE_BYTES are the input's last.
typedef struct {
  char *storage;
  unsigned owner; // the part that the storage goes back to
  uint64_t offset;
  Text bytes;
  Text lines; // the whole ones: from after the first line feed up to the last
  bool is_scanned;
  const Task *failure; // of the thread that could not read or scan it
} Piece;

// Storage that is not in use, the most recently used last.
typedef struct {
  char *items[RING_SIZE];
  size_t count;
} Spares;

typedef struct {
  Input *input;
  ChunkReader reader;
  bool is_file; // so any thread can read any piece

  // Only the calling thread uses these.
  uint64_t next_offset;
  unsigned most_ahead; // pieces that are offered and not yet taken
  bool offered_last;
  Buffer spanning; // the start of a line that the next piece goes on with

  // Pieces are offered, claimed by a thread, and taken, each in order. Piece n is ring[n %
  // RING_SIZE].
  OsMonitor monitor;
  uint64_t offered, claimed, taken;
  bool is_over;
  Piece ring[RING_SIZE];
  Spares spares[MOST_WORKERS];
} Chunks;

// ---- On any thread

static void lend_storage(Chunks *chunks, Piece *piece, unsigned part) {
  Spares *spares = &chunks->spares[part];
  piece->owner = part;
  piece->storage = spares->count ? spares->items[--spares->count] : NULL;
}

static bool require_storage(Task *task, Piece *piece) {
  if (!piece->storage) piece->storage = NEW_UNSET(task, char, PIECE_BYTES);
  return piece->storage != NULL;
}

static Text whole_lines(Text bytes) {
  const char *first = bytes.size ? memchr(bytes.data, '\n', bytes.size) : NULL;
  if (!first) return (Text){0};
  Text lines = text_from(bytes, (size_t)(first + 1 - bytes.data));
  while (lines.size && lines.data[lines.size - 1] != '\n') lines.size--;
  return lines;
}

// Is called with the monitor locked, and unlocks it while it works.
static void scan_next_piece(Task *task, Chunks *chunks, unsigned part) {
  unsigned slot = (unsigned)(chunks->claimed++ % RING_SIZE);
  Piece *piece = &chunks->ring[slot];
  if (chunks->is_file) lend_storage(chunks, piece, part);
  os_monitor_unlock(&chunks->monitor);
  if (chunks->is_file && require_storage(task, piece))
    piece->bytes = input_read_at(task, chunks->input, piece->offset, piece->storage, PIECE_BYTES);
  piece->lines = whole_lines(piece->bytes);
  if (piece->lines.size) chunks->reader.scan(task, chunks->reader.reader, slot, piece->lines);
  os_monitor_lock(&chunks->monitor);
  piece->failure = task_ok(task) ? NULL : task;
  piece->is_scanned = true;
  os_monitor_wake(&chunks->monitor);
}

static void scan_pieces(Task *task, Chunks *chunks, unsigned part) {
  os_monitor_lock(&chunks->monitor);
  while (!chunks->is_over && task_ok(task)) {
    if (chunks->claimed < chunks->offered)
      scan_next_piece(task, chunks, part);
    else
      os_monitor_wait(&chunks->monitor);
  }
  os_monitor_unlock(&chunks->monitor);
}

// ---- On the calling thread

// Memory is scanned where it lies. A stream can only be read here, as its decoders poll the host.
static Text read_in_order(Chunks *chunks, Piece *piece) {
  Input *input = chunks->input;
  if (input->exhausted) {
    Text bytes = input->window;
    if (bytes.size > PIECE_BYTES) bytes.size = PIECE_BYTES;
    input_skip(input, bytes.size);
    return bytes;
  }
  lend_storage(chunks, piece, 0);
  if (!require_storage(input->task, piece)) return (Text){0};
  return input_read(input, piece->storage, PIECE_BYTES);
}

static void offer_pieces(Chunks *chunks) {
  Input *input = chunks->input;
  while (chunks->offered - chunks->taken < chunks->most_ahead && !chunks->offered_last) {
    // A file may have grown, but what lies past its known end is not worth reading ahead.
    if (chunks->is_file && chunks->next_offset > input->size && chunks->offered > chunks->taken)
      return;
    Piece *piece = &chunks->ring[chunks->offered % RING_SIZE];
    *piece = (Piece){.offset = chunks->next_offset};
    chunks->next_offset += PIECE_BYTES;
    if (!chunks->is_file) {
      piece->bytes = read_in_order(chunks, piece);
      chunks->offered_last = piece->bytes.size < PIECE_BYTES;
    }
    os_monitor_lock(&chunks->monitor);
    chunks->offered++;
    os_monitor_wake(&chunks->monitor);
    os_monitor_unlock(&chunks->monitor);
  }
}

// Scans later pieces while another thread is busy with this one.
static bool await_scan(Task *task, Chunks *chunks, const Piece *piece) {
  os_monitor_lock(&chunks->monitor);
  while (!piece->is_scanned && task_ok(task)) {
    if (chunks->claimed < chunks->offered)
      scan_next_piece(task, chunks, 0);
    else
      os_monitor_wait(&chunks->monitor);
  }
  os_monitor_unlock(&chunks->monitor);
  return task_ok(task) && (!piece->failure || parallel_adopt_failure(task, piece->failure));
}

static bool extend_spanning_line(Chunks *chunks, Text more) {
  size_t size = chunks->spanning.size + more.size - text_ends_with(more, TEXT("\n"));
  if (size > LIMIT_LINE_BYTES) return input_fail_long_line(chunks->input);
  buffer_append(&chunks->spanning, more);
  return task_ok(chunks->input->task);
}

static bool take_spanning_line(Chunks *chunks) {
  ChunkReader reader = chunks->reader;
  Text line = buffer_text(&chunks->spanning);
  chunks->spanning.size = 0;
  chunks->input->line_was_ended = text_ends_with(line, TEXT("\n"));
  return !line.size || (reader.scan(chunks->input->task, reader.reader, SPANNING_SLOT, line) &&
                        reader.take(reader.reader, SPANNING_SLOT, line));
}

static bool take_piece(Chunks *chunks, unsigned slot) {
  const Piece *piece = &chunks->ring[slot];
  Text rest = piece->bytes, lines = piece->lines;
  if (lines.data) {
    Text head = text_head(rest, (size_t)(lines.data - rest.data));
    rest = text_from(rest, head.size + lines.size);
    if (!extend_spanning_line(chunks, head) || !take_spanning_line(chunks) ||
        (lines.size && !chunks->reader.take(chunks->reader.reader, slot, lines)))
      return false;
  }
  return extend_spanning_line(chunks, rest);
}

static void release_piece(Chunks *chunks, Piece *piece) {
  os_monitor_lock(&chunks->monitor);
  Spares *spares = &chunks->spares[piece->owner];
  if (piece->storage) spares->items[spares->count++] = piece->storage;
  piece->storage = NULL;
  chunks->taken++;
  os_monitor_unlock(&chunks->monitor);
}

static void take_pieces(Task *task, Chunks *chunks) {
  for (bool is_last = false; !is_last; offer_pieces(chunks)) {
    unsigned slot = (unsigned)(chunks->taken % RING_SIZE);
    Piece *piece = &chunks->ring[slot];
    if (!await_scan(task, chunks, piece)) return;
    if (chunks->is_file && task->progress)
      task->progress(task, piece->offset + piece->bytes.size, chunks->input->size);
    if (!task_poll(task) || !take_piece(chunks, slot)) return;
    is_last = piece->bytes.size < PIECE_BYTES;
    release_piece(chunks, piece);
  }
  take_spanning_line(chunks);
}

static void run_part(Task *task, void *shared, unsigned part) {
  Chunks *chunks = shared;
  if (part) {
    scan_pieces(task, chunks, part);
    return;
  }
  take_pieces(task, chunks);
  os_monitor_lock(&chunks->monitor);
  chunks->is_over = true;
  os_monitor_wake(&chunks->monitor);
  os_monitor_unlock(&chunks->monitor);
}

bool chunks_read(Input *input, ChunkReader reader) {
  Task *task = input->task;
  Chunks chunks = {.input = input,
                   .reader = reader,
                   .is_file = input->seekable && !input->exhausted,
                   .next_offset = input->offset,
                   .spanning = {.task = task},
                   .monitor = OS_MONITOR_UNLOCKED};
  // How far a stream is read ahead decides which of two errors is met first, so that is fixed.
  unsigned for_file = PIECES_PER_THREAD * parallel_parts(task, RING_SIZE, 1);
  chunks.most_ahead = chunks.is_file && for_file < RING_SIZE ? for_file : RING_SIZE;
  offer_pieces(&chunks);
  if (task_ok(task))
    parallel_run(task, parallel_parts(task, (size_t)chunks.offered, 2), run_part, &chunks);
  for (size_t i = 0; i < RING_SIZE; i++) memory_free(chunks.ring[i].storage);
  for (Spares *spares = chunks.spares; spares < chunks.spares + MOST_WORKERS; spares++)
    while (spares->count) memory_free(spares->items[--spares->count]);
  buffer_free(&chunks.spanning);
  os_monitor_free(&chunks.monitor);
  return task_ok(task);
}
