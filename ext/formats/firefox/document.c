// Walks the file's objects: profiles within profiles, their threads, libraries and `meta`.
#include "formats/firefox/document.h"

#include <inttypes.h>

#include "formats/json/script_frames.h"
#include "symbols/libraries.h"

enum { OLDEST_GECKO = 5, NEWEST_GECKO = 36, NEWEST_PROCESSED = 70 };

// ---- meta

static void read_categories(Document *document, FirefoxPart *part) {
  Json *json = &document->json;
  for (JsonScope items = json_array(json); json_next(json, items);) {
    StringId name = NO_STRING;
    for (JsonScope members = json_object(json); json_next(json, members);)
      if (JSON_AT(json, "name")) name = json_string_id(json, document->builder);
    (void)VECTOR_PUSH(json->task, &part->categories, name);
  }
}

static void read_units(Json *json, FirefoxPart *part) {
  for (JsonScope members = json_object(json); json_next(json, members);) {
    if (JSON_AT(json, "time")) part->times_are_bytes = text_equals(json->text, TEXT("bytes"));
    if (!JSON_AT(json, "threadCPUDelta")) continue;
    // Windows has cycles of a varying length.
    if (text_equals(json->text, TEXT("ns"))) part->cpu_divisor = 1000;
    if (text_equals(json->text, TEXT("\xc2\xb5s")) || text_equals(json->text, TEXT("us")))
      part->cpu_divisor = 1;
  }
}

static void check_version(Task *task, uint64_t offset, int64_t gecko, int64_t processed) {
  if (processed > NEWEST_PROCESSED)
    fail_at_offset(task, offset,
                   "this is version %" PRId64 " of the processed form; we read up to %d", processed,
                   NEWEST_PROCESSED);
  if (processed == NO_NUMBER && gecko != NO_NUMBER &&
      (gecko < OLDEST_GECKO || gecko > NEWEST_GECKO))
    fail_at_offset(task, offset, "this is version %" PRId64 " of the Gecko form; we read %d to %d",
                   gecko, OLDEST_GECKO, NEWEST_GECKO);
}

static void read_meta(Document *document, FirefoxPart *part, bool is_outermost) {
  Json *json = &document->json;
  uint64_t offset = json_offset(json);
  int64_t gecko = NO_NUMBER, processed = NO_NUMBER;
  for (JsonScope members = json_object(json); json_next(json, members);) {
    bool is_kept = JSON_AT(json, "product") || JSON_AT(json, "oscpu") ||
                   JSON_AT(json, "importedFrom") || JSON_AT(json, "interval") ||
                   JSON_AT(json, "startTime");
    if (is_kept && is_outermost && json->text.size)
      builder_metadata(document->builder, json->key, json->text);
    if (JSON_AT(json, "version"))
      json_integer(json, &gecko);
    else if (JSON_AT(json, "preprocessedProfileVersion"))
      json_integer(json, &processed);
    else if (JSON_AT(json, "startTime") && json->type == JSON_NUMBER)
      (void)text_to_scaled(json->text, MILLIONTH_DIGITS, &part->start_time);
    else if (JSON_AT(json, "product"))
      part->is_from_vernier = text_equals(json->text, TEXT("Ruby/Vernier"));
    else if (JSON_AT(json, "categories"))
      read_categories(document, part);
    else if (JSON_AT(json, "sampleUnits"))
      read_units(json, part);
  }
  if (is_outermost) document->start_time = part->start_time;
  check_version(json->task, offset, gecko, processed);
}

// ---- libs

// In lower case. NO_STRING unless it is hex, and more than zeros.
static StringId read_build_id(Document *document) {
  char digits[2 * MOST_BUILD_ID_BYTES];
  Text text = json_text(&document->json);
  bool is_zero = true;
  if (text.size > sizeof digits) return NO_STRING;
  for (size_t i = 0; i < text.size; i++) {
    digits[i] = (char)(text.data[i] | 0x20);
    if (!char_is_digit(text.data[i]) && (digits[i] < 'a' || digits[i] > 'f')) return NO_STRING;
    is_zero = is_zero && digits[i] == '0';
  }
  return is_zero ? NO_STRING : builder_string(document->builder, (Text){digits, text.size});
}

// The kernel lies beyond the integers that JSON keeps, and no address is looked up in it.
static void read_address(Json *json, int64_t *address) {
  if (!text_to_integer(json->text, address) || *address < 0) *address = 0;
}

static void read_libraries(Document *document, LibraryList *list) {
  Json *json = &document->json;
  if (json->type == JSON_STRING) return; // a version that is refused by its number
  for (JsonScope items = json_array(json); json_next(json, items);) {
    ListedLibrary library = {0};
    StringId name = NO_STRING, breakpad_id = NO_STRING;
    for (JsonScope members = json_object(json); json_next(json, members);) {
      if (JSON_AT(json, "path")) library.path = json_string_id(json, document->builder);
      if (JSON_AT(json, "name")) name = json_string_id(json, document->builder);
      if (JSON_AT(json, "codeId")) library.build_id = read_build_id(document);
      if (JSON_AT(json, "breakpadId")) breakpad_id = read_build_id(document);
      if (JSON_AT(json, "start")) read_address(json, &library.start);
      if (JSON_AT(json, "end")) read_address(json, &library.end);
      if (JSON_AT(json, "offset")) read_address(json, &library.offset);
    }
    if (!library.path) library.path = name;
    if (!library.build_id) library.build_id = breakpad_id;
    (void)VECTOR_PUSH(json->task, list, library);
  }
}

// ---- threads

static void thread_free(ListedThread *thread) {
  for (size_t i = 0; i < THREAD_TABLES; i++)
    table_columns_free(thread->events[i].columns, EVENT_COLUMNS);
  table_columns_free(thread->tables.columns, STACK_COLUMNS);
  VECTOR_FREE(&thread->libraries);
}

static void read_thread_member(Document *document, ListedThread *thread) {
  Json *json = &document->json;
  if (JSON_AT(json, "name"))
    thread->name = json_string_id(json, document->builder);
  else if (JSON_AT(json, "processName"))
    thread->process_name = json_string_id(json, document->builder);
  else if (JSON_AT(json, "pid"))
    thread->pid = json_string_id(json, document->builder);
  else if (JSON_AT(json, "tid"))
    thread->tid = json_string_id(json, document->builder);
  else if (JSON_AT(json, "libs"))
    read_libraries(document, &thread->libraries);
  else if (JSON_AT(json, "samples"))
    event_table_read(json, &thread->events[THREAD_SAMPLES]);
  else if (JSON_AT(json, "jsAllocations"))
    event_table_read(json, &thread->events[THREAD_SCRIPT_ALLOCATIONS]);
  else if (JSON_AT(json, "nativeAllocations"))
    event_table_read(json, &thread->events[THREAD_NATIVE_ALLOCATIONS]);
  else
    stack_tables_read_member(document, &thread->tables);
}

static void read_thread(Document *document, uint32_t part) {
  Json *json = &document->json;
  ListedThread thread = {.part = part};
  for (JsonScope members = json_object(json); json_next(json, members);)
    read_thread_member(document, &thread);
  thread.events[THREAD_SCRIPT_ALLOCATIONS].kind = WEIGHT_SCRIPT_ALLOCATIONS;
  thread.events[THREAD_NATIVE_ALLOCATIONS].kind = WEIGHT_NATIVE_ALLOCATIONS;
  if (thread.pid && thread.process_name)
    int_map_intern(json->task, &document->process_names, thread.pid, thread.process_name);
  bool has_events = false;
  for (size_t i = 0; i < THREAD_TABLES; i++)
    for (size_t c = 0; c < EVENT_COLUMNS; c++)
      has_events = has_events || thread.events[i].columns[c].cells.count;
  if (!has_events || !VECTOR_PUSH(json->task, &document->threads, thread)) thread_free(&thread);
}

// ---- Profiles within profiles.

// A profile whose closing brace is still to come.
typedef struct {
  uint32_t part;
  bool is_outermost;
  JsonScope members, processes; // `processes` is 0 outside that array
} OpenPart;

typedef VECTOR(OpenPart) OpenParts;

static void open_part(Document *document, OpenParts *path, bool is_outermost) {
  Json *json = &document->json;
  OpenPart open = {(uint32_t)document->parts.count, is_outermost, json_object(json), 0};
  if (json->type == JSON_OBJECT &&
      VECTOR_PUSH(json->task, &document->parts, (FirefoxPart){.start_time = NO_NUMBER}))
    (void)VECTOR_PUSH(json->task, path, open);
}

// True if the member is "threads".
static bool read_part_member(Document *document, OpenParts *path) {
  Json *json = &document->json;
  OpenPart *open = &path->items[path->count - 1];
  FirefoxPart *part = &document->parts.items[open->part];
  if (JSON_AT(json, "threads")) {
    for (JsonScope items = json_array(json); json_next(json, items);)
      read_thread(document, open->part);
    return true;
  }
  if (JSON_AT(json, "meta")) {
    read_meta(document, part, open->is_outermost);
  } else if (JSON_AT(json, "libs")) {
    read_libraries(document, &part->libraries);
  } else if (JSON_AT(json, "processes")) {
    open->processes = json_array(json);
  } else if (JSON_AT(json, "profile") && json->type == JSON_OBJECT) {
    open_part(document, path, open->is_outermost);
  } else if (JSON_AT(json, "shared") && open->is_outermost) {
    for (JsonScope members = json_object(json); json_next(json, members);)
      stack_tables_read_member(document, &document->shared);
  }
  return false;
}

// vernier puts what it has into the tables that there are. Each of its allocations weighs 1, which
// is no byte. The times of its retained objects are only their row numbers.
static void correct_vernier(ListedThread *thread) {
  thread->events[THREAD_SCRIPT_ALLOCATIONS].kind = WEIGHT_OBJECTS;
  EventTable *samples = &thread->events[THREAD_SAMPLES];
  if (samples->kind != WEIGHT_BYTES) return;
  VECTOR_FREE(&samples->columns[EVENT_TIME].cells);
  VECTOR_FREE(&samples->columns[EVENT_TIME_DELTA].cells);
}

bool firefox_document_read(Document *document, Input *input) {
  Json *json = &document->json;
  OpenParts path = {0};
  bool saw_threads = false;
  document->start_time = NO_NUMBER;
  if (json_open(json, input) && json_next(json, JSON_DOCUMENTS)) open_part(document, &path, true);
  while (path.count && task_ok(json->task)) {
    OpenPart *open = &path.items[path.count - 1];
    if (!json_next(json, open->processes ? open->processes : open->members)) {
      path.count -= !open->processes;
      open->processes = 0;
    } else if (open->processes) {
      open_part(document, &path, false);
    } else if (read_part_member(document, &path)) {
      saw_threads = true;
    }
  }
  if (json_next(json, JSON_DOCUMENTS))
    fail_at_offset(json->task, json_offset(json), "more follows the document");
  if (!saw_threads) fail_at_offset(json->task, input->offset, "there are no \"threads\"");
  for (size_t i = 0; i < document->threads.count; i++)
    if (document->parts.items[document->threads.items[i].part].is_from_vernier)
      correct_vernier(&document->threads.items[i]);
  json_close(json);
  VECTOR_FREE(&path);
  return task_ok(input->task);
}

void firefox_document_free(Document *document) {
  for (size_t i = 0; i < document->threads.count; i++) thread_free(&document->threads.items[i]);
  for (size_t i = 0; i < document->parts.count; i++) {
    VECTOR_FREE(&document->parts.items[i].categories);
    VECTOR_FREE(&document->parts.items[i].libraries);
  }
  VECTOR_FREE(&document->threads);
  VECTOR_FREE(&document->parts);
  table_columns_free(document->shared.columns, STACK_COLUMNS);
  int_map_free(&document->process_names);
  pool_free(&document->strings);
}
