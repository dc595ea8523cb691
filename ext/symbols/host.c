#include "symbols/host.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "io/decoders.h"
#include "io/fields.h"

enum { NOTE_GNU_BUILD_ID = 3 };
#define RUNNING_KERNEL_LIST "/proc/kallsyms"

const char *path_printf(Path *path, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  int size = vsnprintf(path->text, sizeof path->text, format, arguments);
  va_end(arguments);
  if (size < 0 || (size_t)size >= sizeof path->text) path->text[0] = '\0';
  return path->text;
}

const char *path_in_cache(Path *path, const char *symfs, Text build_id, const char *name) {
  const char *chosen = symfs ? NULL : os_environment("PERF_BUILDID_DIR");
  const char *root = symfs ? symfs : chosen ? chosen : os_environment("HOME");
  if (!root || build_id.size < 2) return "";
  return path_printf(path, "%s%s/.build-id/%.2s/%.*s%s", root, chosen ? "" : "/.debug",
                     build_id.data, TEXT_SHOWN(text_from(build_id, 2)), name);
}

static bool is_suitable(FileStatus status, uint64_t least_size) {
  errno = EINVAL;
  return status.is_regular && status.size >= least_size;
}

int host_open(const char *path, uint64_t least_size) {
  // Looks first, since merely opening a device can have effects.
  FileStatus status;
  if (!os_path_status(path, &status) || !is_suitable(status, least_size)) return -1;
  int descriptor = os_open(path);
  if (descriptor < 0 || (os_status(descriptor, &status) && is_suitable(status, least_size)))
    return descriptor;
  os_close(descriptor);
  return -1;
}

static bool running_kernel_has_id(Text build_id) {
  char notes[4096];
  int descriptor = host_open("/sys/kernel/notes", 0);
  if (descriptor < 0) return false;
  int64_t size = os_read(descriptor, notes, sizeof notes);
  os_close(descriptor);
  for (Fields fields = {{notes, size > 0 ? (size_t)size : 0}, false}; fields.rest.size;) {
    uint64_t owner_size = fields_u32(&fields);
    uint64_t content_size = fields_u32(&fields);
    uint32_t type = fields_u32(&fields);
    Text owner = text_before_nul(fields_items(&fields, (owner_size + 3) / 4, 4));
    Text content = fields_items(&fields, (content_size + 3) / 4, 4);
    if (type != NOTE_GNU_BUILD_ID || !text_equals(owner, TEXT("GNU"))) continue;
    BuildId running = build_id_from_bytes(content);
    return build_ids_agree(text_of(running.hex), build_id);
  }
  return false;
}

bool host_runs_recorded_kernel(const Libraries *libraries) {
  const Profile *profile = libraries->builder->profile;
  if (libraries->kernel_build_id)
    return running_kernel_has_id(profile_text(profile, libraries->kernel_build_id));
  return os_kernel_is(profile_metadata(profile, TEXT("os_release")),
                      profile_metadata(profile, TEXT("hostname")));
}

// ---- Lists of symbols.

typedef void (*LineParser)(SymbolTable *table, Text line);

// `ffffffffc0001000 t name\t[module]`. The module stays in the name.
static void parse_kernel_line(SymbolTable *table, Text line) {
  SymbolRange range = {.is_unsized = true};
  if (!text_to_hex(text_split(&line, ' '), &range.start) || !range.start || line.size < 3) return;
  char type = (char)(line.data[0] | 0x20);
  if (type != 't' && type != 'w') return;
  if (__builtin_add_overflow(range.start, LARGEST_KERNEL_FUNCTION, &range.end))
    range.end = UINT64_MAX;
  symbol_table_add(table, range, text_trim(text_from(line, 2)));
}

// `7f0000001000 a0 name`
static void parse_jit_line(SymbolTable *table, Text line) {
  uint64_t start = 0, size = 0;
  if (text_to_hex(text_split(&line, ' '), &start) && text_to_hex(text_split(&line, ' '), &size))
    symbol_table_add(table, (SymbolRange){.start = start, .end = start + size}, text_trim(line));
}

static bool host_task_has_ended(Task *task) { return !task_poll(task->host); }

// Reads under a task of its own, so that a bad file need not fail the caller's, and so that the
// file does not count as progress.
static bool read_list(SymbolTable *table, const char *path, Text bytes, LineParser parse) {
  Task *task = table->names.task;
  Task reading = {.should_stop = host_task_has_ended, .host = task};
  Input *input = path ? input_open_file(&reading, path) : input_open_memory(&reading, bytes);
  for (Text line; input && task_ok(task) && input_line(input, &line);) parse(table, line);
  input_close(input);
  if (reading.status == TASK_OUT_OF_MEMORY) task_out_of_memory(task);
  if (!task_ok(&reading)) symbol_table_free(table);
  return task_ok(task) && table->ranges.count && symbol_table_seal(table);
}

// False with errno set: to 0 for a file without symbols.
static bool read_list_file(SymbolTable *table, const char *path, uint64_t least_size,
                           LineParser parse) {
  int descriptor = host_open(path, least_size);
  if (descriptor < 0) return false;
  os_close(descriptor);
  bool is_read = read_list(table, path, (Text){0}, parse);
  errno = 0;
  return is_read;
}

// False if the symbols cannot be placed.
static bool place_kernel(const Libraries *libraries, KernelSymbols *symbols) {
  Text anchor = profile_text(libraries->builder->profile, libraries->kernel_anchor);
  uint64_t address =
      libraries->kernel_anchor_address ? symbol_table_address_of(&symbols->table, anchor) : 0;
  symbols->shift = address ? address - libraries->kernel_anchor_address : 0;
  return address;
}

bool kernel_list_choose(const Libraries *libraries, KernelList *list) {
  if (libraries->options->kallsyms || libraries->saved_kallsyms) return false;
  Text id = profile_text(libraries->builder->profile, libraries->kernel_build_id);
  const char *symfs = libraries->options->symfs;
  FileStatus status;
  if ((symfs && os_path_status(path_in_cache(&list->path, symfs, id, "/kallsyms"), &status)) ||
      os_path_status(path_in_cache(&list->path, NULL, id, "/kallsyms"), &status))
    return true;
  bool is_running = host_runs_recorded_kernel(libraries);
  path_printf(&list->path, "%s", is_running ? RUNNING_KERNEL_LIST : "");
  return is_running;
}

void kernel_list_read(Task *task, KernelList *list) {
  SymbolTable table = {.names.task = task};
  if (read_list_file(&table, list->path.text, 0, parse_kernel_line))
    list->table = table;
  else
    symbol_table_free(&table);
}

static bool try_kernel_list(const Libraries *libraries, KernelList *read_ahead,
                            KernelSymbols *symbols, const char *path) {
  if (read_ahead->table.ranges.count && strcmp(path, read_ahead->path.text) == 0) {
    read_ahead->table.names.task = symbols->table.names.task;
    symbol_table_free(&symbols->table);
    symbols->table = read_ahead->table;
    read_ahead->table = (SymbolTable){0};
  } else if (!read_list_file(&symbols->table, path, 0, parse_kernel_line)) {
    return false;
  }
  // Without a build id, only the same addresses show that it is the same kernel.
  if (place_kernel(libraries, symbols) && (libraries->kernel_build_id || !symbols->shift))
    return true;
  symbol_table_free(&symbols->table);
  return false;
}

static bool load_named_list(Task *task, const Libraries *libraries, KernelSymbols *symbols) {
  const char *path = libraries->options->kallsyms;
  if (read_list_file(&symbols->table, path, 0, parse_kernel_line)) {
    place_kernel(libraries, symbols);
    return true;
  }
  OsErrorText room;
  return task_fail(task, "the option kallsyms: '%.200s': %s", path,
                   errno == EINVAL ? "not a regular file"
                   : errno         ? os_error_text(errno, &room)
                                   : "no line has a function and its address, as /proc/kallsyms "
                                     "has them for root");
}

bool kernel_symbols_load(Task *task, const Libraries *libraries, bool wants_modules,
                         KernelList *read_ahead, KernelSymbols *symbols) {
  const SymbolSearch *options = libraries->options;
  const Profile *profile = libraries->builder->profile;
  *symbols = (KernelSymbols){.table.names.task = task};
  if (options->kallsyms && options->may_open_files)
    return load_named_list(task, libraries, symbols);
  if ((libraries->saved_kallsyms &&
       read_list(&symbols->table, NULL, profile_text(profile, libraries->saved_kallsyms),
                 parse_kernel_line)) ||
      !options->may_open_files)
    return task_ok(task);

  Text id = profile_text(profile, libraries->kernel_build_id);
  bool is_running = host_runs_recorded_kernel(libraries);
  Path path;
  // The cache is quicker to read, but may be from a boot with the modules elsewhere.
  if ((is_running && wants_modules &&
       try_kernel_list(libraries, read_ahead, symbols, RUNNING_KERNEL_LIST)) ||
      (options->symfs && try_kernel_list(libraries, read_ahead, symbols,
                                         path_in_cache(&path, options->symfs, id, "/kallsyms"))) ||
      try_kernel_list(libraries, read_ahead, symbols,
                      path_in_cache(&path, NULL, id, "/kallsyms")) ||
      (is_running && !wants_modules &&
       try_kernel_list(libraries, read_ahead, symbols, RUNNING_KERNEL_LIST)))
    return true;
  symbols->cause =
      is_running ? "/proc/kallsyms hides its addresses (see kernel.kptr_restrict), or they are not "
                   "known to be the recording's; the option kallsyms can name a copy"
                 : "the running kernel is not known to be the recorded one; the option kallsyms "
                   "can name a copy of its /proc/kallsyms";
  return task_ok(task);
}

// Whether `[snd_pcm]` is the module at `/lib/modules/snd-pcm.ko.xz`, or at `[snd_pcm]`.
static bool is_same_module(Text tag, Text path) {
  Text file = text_file_name(path);
  if (text_equals(tag, file)) return true;
  Text name = text_split(&file, '.');
  if (tag.size != name.size + 2) return false;
  for (size_t i = 0; i < name.size; i++)
    if (tag.data[i + 1] != (name.data[i] == '-' ? '_' : name.data[i])) return false;
  return true;
}

Text kernel_symbols_find(const KernelSymbols *symbols, Text module_path, uint64_t address) {
  const SymbolTable *table = &symbols->table;
  Text module = symbol_table_name(table, symbol_table_find(table, address + symbols->shift));
  const char *end = module.size ? memchr(module.data, '[', module.size) : NULL;
  if (!end) return module_path.size ? (Text){0} : module;
  Text name = text_trim(text_head(module, (size_t)(end - module.data)));
  module = text_from(module, (size_t)(end - module.data));
  // Modules do not move with the kernel.
  bool is_right = !symbols->shift && (!module_path.size || is_same_module(module, module_path));
  return is_right && name.size ? name : (Text){0};
}

bool jit_symbols_load(const Libraries *libraries, Library *library, SymbolTable *table) {
  const char *symfs = libraries->options->symfs;
  Path path, rooted;
  if (!libraries->options->may_open_files) return false;
  table->latest_wins = true; // the code that was there before has been dropped
  path_printf(&path, "/tmp/perf-%" PRIu32 ".map", library->key.pid);
  return (symfs && read_list_file(table, path_printf(&rooted, "%s%s", symfs, path.text), 1,
                                  parse_jit_line)) ||
         read_list_file(table, path.text, 1, parse_jit_line) ||
         library_blame(table->names.task, library,
                       "this is generated code, and %s is missing or has no symbols; Node writes "
                       "it with --perf-basic-prof, Java with -XX:+DumpPerfMapAtExit, Python with "
                       "-X perf",
                       path.text);
}
