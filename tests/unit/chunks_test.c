// Text that is read in chunks gives the same for any number of threads, from any kind of input.
#include "io/chunks.h"

#include <stdio.h>
#include <unistd.h>
#include <zlib.h>

#include "formats/folded/write.h"
#include "formats/format.h"
#include "harness.h"
#include "io/decoders.h"

enum { CUT_BYTES = 256 << 10 }; // as in chunks.c

static const unsigned WORKERS[] = {1, 2, 3, 8};

typedef enum { IN_MEMORY, IN_FILE, IN_GZIP_FILE, PLACE_COUNT } Place;

// A file without a name, which is gone when it is closed.
static FILE *save(Text text, Place place) {
  FILE *file = tmpfile();
  ck_assert(file);
  if (place == IN_MEMORY) return file;
  gzFile writer = gzdopen(dup(fileno(file)), place == IN_GZIP_FILE ? "wb1" : "wbT");
  ck_assert_int_eq(gzwrite(writer, text.data, (unsigned)text.size), (int)text.size);
  ck_assert_int_eq(gzclose(writer), Z_OK);
  return file;
}

static Input *open_saved(Task *task, Text text, Place place, FILE *file) {
  char path[32];
  (void)snprintf(path, sizeof path, "/dev/fd/%d", fileno(file));
  Input *input = place == IN_MEMORY ? input_open_memory(task, text) : input_open_file(task, path);
  ck_assert_msg(input, "%s", task->message);
  return input;
}

// ---- Chunks

typedef struct {
  Input *input;
  Buffer taken;
  uint64_t hashes[CHUNK_SLOTS];
  const char *bad_word; // fails the scan that meets it
  FILE *shrinks;        // is cut to half a piece when the first chunk is taken
} Copier;

static bool scan_hash(Task *task, void *shared, unsigned slot, Text lines) {
  Copier *copier = shared;
  copier->hashes[slot] = hash_text(lines);
  return !copier->bad_word || !text_contains(lines, text_of(copier->bad_word)) ||
         task_fail(task, "met %s", copier->bad_word);
}

static bool take_copy(void *shared, unsigned slot, Text lines) {
  Copier *copier = shared;
  ck_assert_uint_eq(copier->hashes[slot], hash_text(lines));
  bool is_ended = text_ends_with(lines, TEXT("\n"));
  ck_assert(is_ended == copier->input->line_was_ended);
  ck_assert(is_ended || (lines.size && !text_contains(lines, TEXT("\n"))));
  if (copier->shrinks) ck_assert_int_eq(ftruncate(fileno(copier->shrinks), CUT_BYTES / 2), 0);
  buffer_append(&copier->taken, lines);
  return true;
}

static bool copy(Copier *copier, Task *task, Text text, Place place, FILE *file) {
  copier->input = open_saved(task, text, place, file);
  copier->taken = (Buffer){.task = task};
  chunks_read(copier->input, (ChunkReader){scan_hash, take_copy, copier});
  input_close(copier->input);
  return task_ok(task);
}

// Lines end just before, at and just after a cut, and one spans several.
static Buffer lines_around_cuts(Task *task, size_t size) {
  Buffer text = {.task = task};
  uint32_t state = 1;
  char *bytes = buffer_reserve(&text, size);
  for (size_t i = 0; i < size; i++) {
    size_t cut = (i + 2) / CUT_BYTES, past = (i + 2) % CUT_BYTES;
    bool ends = past < 4 ? cut >> past & 1 : !random_below(&state, 300) && (cut < 16 || cut > 18);
    bytes[i] = (char)(ends && cut != 17 && cut != 18 ? '\n' : 'a' + random_below(&state, 26));
  }
  text.size = size;
  return text;
}

START_TEST(chunks_are_the_input_in_order) {
  static const size_t SIZES[] = {0, 1, CUT_BYTES - 1, CUT_BYTES, CUT_BYTES + 1, 21 * CUT_BYTES};
  Task maker = {0};
  Buffer all = lines_around_cuts(&maker, SIZES[COUNT_OF(SIZES) - 1]);
  for (size_t i = 0; i < COUNT_OF(SIZES); i++) {
    Text text = {all.data, SIZES[i]};
    FILE *file = save(text, (Place)_i);
    for (size_t j = 0; j < COUNT_OF(WORKERS); j++) {
      Task task = {.workers = WORKERS[j]};
      Copier copier = {0};
      ck_assert_msg(copy(&copier, &task, text, (Place)_i, file), "%s", task.message);
      ck_assert(text_equals(buffer_text(&copier.taken), text));
      buffer_free(&copier.taken);
    }
    (void)fclose(file);
  }
  buffer_free(&all);
}
END_TEST

START_TEST(a_failed_scan_and_a_shrinking_file_end_the_reading) {
  Task maker = {0};
  Buffer all = lines_around_cuts(&maker, 40 * CUT_BYTES);
  all.data[7 * CUT_BYTES + 5000] = '!';
  Text text = buffer_text(&all);
  FILE *file = save(text, IN_FILE);
  Task task = {.workers = WORKERS[_i]};
  Copier copier = {.bad_word = "!"};
  ck_assert(!copy(&copier, &task, text, IN_FILE, file));
  ck_assert_str_eq(task.message, "met !");
  ck_assert_uint_lt(copier.taken.size, 7 * CUT_BYTES + 5000);
  buffer_free(&copier.taken);

  task = (Task){.workers = WORKERS[_i]};
  copier = (Copier){.shrinks = file};
  ck_assert(copy(&copier, &task, text, IN_FILE, file));
  // A read that is under way as the file shrinks may give zeros, so only the first piece is sure.
  ck_assert(text_starts_with(buffer_text(&copier.taken), text_head(text, CUT_BYTES)));
  ck_assert_uint_lt(copier.taken.size, text.size);
  buffer_free(&copier.taken);
  (void)fclose(file);
  buffer_free(&all);
}
END_TEST

// ---- Formats

enum { SAMPLES = 16000, DEEPEST = 30 };

// Prints samples, and adds their stacks to `model` frame by frame. Each shares some frames with the
// one before, and new functions keep turning up.
static Buffer print_samples(Builder *model, bool is_folded, Indices *callsites) {
  Buffer text = {.task = model->task};
  char names[DEEPEST][64];
  uint32_t state = 1, depth = 0;
  for (uint32_t sample = 0; sample < SAMPLES; sample++) {
    uint32_t level = random_below(&state, depth + 1), callsite = NONE;
    for (depth = 1 + random_below(&state, DEEPEST); level < depth; level++)
      (void)snprintf(names[level], sizeof names[level], "a_rather_long_package.function_%u",
                     random_below(&state, level < 4 ? 3 : 1 + sample / 4));
    if (!is_folded) buffer_printf(&text, "app %5u 1.%06u: 1 cycles:\n", sample % 300, sample);
    for (level = 0; level < depth; level++) {
      callsite =
          builder_callsite(model, callsite, builder_named_frame(model, text_of(names[level])));
      if (is_folded)
        buffer_printf(&text, "%s%s", names[level], level + 1 < depth ? ";" : " 1");
      else
        buffer_printf(&text, "\t%16x %s+0x1 (/bin/app)\n", 1, names[depth - 1 - level]);
    }
    buffer_append(&text, sample % 7 ? TEXT("\n") : TEXT("\r\n"));
    ck_assert(VECTOR_PUSH(model->task, callsites, callsite));
  }
  return text;
}

static void expect_model(const Profile *profile, const Profile *model, const Indices *callsites) {
  size_t count = model->callsites.count;
  ck_assert_uint_eq(profile->callsites.count, count);
  ck_assert(!memcmp(profile->callsites.parent, model->callsites.parent, count * sizeof(uint32_t)));
  ck_assert(!memcmp(profile->callsites.key, model->callsites.key, count * sizeof(uint32_t)));
  size_t same_names = 0;
  ck_assert_uint_eq(profile->frames.count, model->frames.count);
  for (size_t i = 0; i < model->frames.count; i++)
    same_names += text_equals(profile_text(profile, profile->frames.items[i].name),
                              profile_text(model, model->frames.items[i].name));
  ck_assert_uint_eq(same_names, model->frames.count);
  ck_assert_uint_eq(profile->series.items[0].count, SAMPLES);
  ck_assert(
      !memcmp(profile->series.items[0].callsite, callsites->items, SAMPLES * sizeof(uint32_t)));
}

START_TEST(profiles_do_not_depend_on_the_number_of_threads) {
  Place place = (Place)(_i / 2);
  Task maker = {0};
  Builder model;
  Indices callsites = {0};
  ck_assert(builder_start(&model, &maker));
  Buffer text = print_samples(&model, _i % 2, &callsites), written_alone = {0};
  FILE *file = save(buffer_text(&text), place);
  for (size_t i = 0; i < COUNT_OF(WORKERS); i++) {
    Task task = {.workers = WORKERS[i]};
    Input *input = open_saved(&task, buffer_text(&text), place, file);
    Profile *profile = format_read(input, &(ReadOptions){.strict = true});
    input_close(input);
    ck_assert_msg(profile, "%s", task.message);
    expect_model(profile, model.profile, &callsites);
    Buffer written = {.task = &task};
    IndexedProfile source = {.profile = profile};
    ck_assert(folded_write(&source, &(Query){.selection.window = WHOLE_WINDOW}, &written));
    ck_assert_uint_gt(written.size, 8 << 20); // enough for three threads
    if (!i) written_alone = written;
    ck_assert(text_equals(buffer_text(&written), buffer_text(&written_alone)));
    if (i) buffer_free(&written);
    indexed_free(&source);
  }
  (void)fclose(file);
  buffer_free(&written_alone);
  buffer_free(&text);
  VECTOR_FREE(&callsites);
  builder_free(&model);
}
END_TEST

void add_tests(TCase *tests) {
  tcase_add_loop_test(tests, chunks_are_the_input_in_order, 0, PLACE_COUNT);
  tcase_add_loop_test(tests, a_failed_scan_and_a_shrinking_file_end_the_reading, 0,
                      COUNT_OF(WORKERS));
  tcase_add_loop_test(tests, profiles_do_not_depend_on_the_number_of_threads, 0, 2 * PLACE_COUNT);
}
