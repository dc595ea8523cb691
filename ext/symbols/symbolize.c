#include "symbols/symbolize.h"

#include <inttypes.h>

#include "base/parallel.h"
#include "symbols/binary.h"

bool symbol_search_check(Task *task, const SymbolSearch *options) {
  FileStatus status;
  return !options->symfs || !options->may_open_files ||
         (os_path_status(options->symfs, &status) && status.is_folder) ||
         task_fail(task, "the option symfs: '%.200s' is not a folder", options->symfs);
}

// ---- Loading ahead.

void preload_plan(Preload *preload, const Libraries *libraries) {
  const Profile *profile = libraries->builder->profile;
  while (libraries->options->may_open_files && preload->planned < MOST_PRELOADED &&
         preload->libraries_seen < libraries->used.count) {
    uint32_t index = libraries->used.items[preload->libraries_seen++];
    const Library *library = &libraries->list.items[index];
    StringId id = library_build_id(libraries, library);
    // Without a build id, which file is the right one depends on records that may be yet to come.
    if (library->key.kind == LIBRARY_FILE && id && !library->was_searched) {
      preload->jobs[preload->planned] = (PreloadJob){index,
                                                     id,
                                                     libraries->options->symfs,
                                                     profile_text(profile, library->key.path),
                                                     profile_text(profile, id),
                                                     NULL};
      preload->planned++;
    } else if (library->key.kind == LIBRARY_KERNEL && !*preload->kernel.path.text &&
               kernel_list_choose(libraries, &preload->kernel)) {
      preload->jobs[preload->planned] = (PreloadJob){.library = NONE};
      preload->planned++;
    }
  }
}

void preload_run(Task *task, Preload *preload) {
  for (size_t next = preload->taken; next < preload->planned && task_poll(task);) {
    if (!atomic_compare_exchange_weak(&preload->taken, &next, next + 1)) continue;
    PreloadJob *job = &preload->jobs[next];
    if (job->library == NONE)
      kernel_list_read(task, &preload->kernel);
    else
      job->binary = binary_preload(task, job->symfs, job->path, job->build_id_text);
  }
}

// Leaves each library as if library_binary had found its file.
static void hand_over_binaries(Preload *preload, Libraries *libraries) {
  for (PreloadJob *job = preload->jobs; job < preload->jobs + preload->planned; job++) {
    Library *library = job->binary ? &libraries->list.items[job->library] : NULL;
    if (!library || library->was_searched) continue;
    library->was_searched = true;
    library->searched_build_id = job->build_id;
    library->binary = job->binary;
    job->binary = NULL;
  }
}

void preload_free(Preload *preload) {
  for (size_t i = 0; i < preload->planned; i++) binary_close(preload->jobs[i].binary);
  symbol_table_free(&preload->kernel.table);
}

// ---- Naming.

// Workers read the profile and the libraries, and each writes only to the libraries that it took.
typedef struct {
  Libraries *libraries;
  KernelList *kernel_list;
  Answers *answers; // by library
  atomic_size_t next;
} Work;

// One library being worked on.
typedef struct {
  Task *task;
  const Libraries *libraries;
  Library *library;
  Answers *answers;
} Job;

static bool is_in_kernel(const Library *library) {
  return library->key.kind == LIBRARY_KERNEL || library->key.kind == LIBRARY_MODULE;
}

static uint64_t address_at(const Job *job, size_t index) {
  const Profile *profile = job->libraries->builder->profile;
  return profile->frames.items[job->library->locations.items[index].frame].address;
}

static void answer(const Job *job, size_t index, Text name) {
  job->answers->frames[index].name = pool_intern(job->task, &job->answers->strings, name);
}

// A call may be the last instruction of its function or of an inlined one, so a return address is
// looked up a byte early. Outside functions, as before a signal's trampoline or a label in
// assembly, what starts there is meant. Returns the address that it used.
static uint64_t answer_from_table(const Job *job, size_t index, const SymbolTable *table,
                                  uint64_t address) {
  bool is_return = job->library->locations.items[index].is_return && address;
  const SymbolRange *before = is_return ? symbol_table_find(table, address - 1) : NULL;
  const SymbolRange *at = before && !before->is_unsized ? NULL : symbol_table_find(table, address);
  answer(job, index, symbol_table_name(table, at ? at : before));
  return address - (is_return && (!at || at == before));
}

static void use_binary(const Job *job) {
  const Libraries *libraries = job->libraries;
  size_t count = job->library->locations.count;
  Binary *binary = library_binary(job->task, libraries, job->library);
  const SymbolTable *table = binary ? binary_symbols(job->task, binary) : NULL;
  uint64_t *addresses = table ? NEW(job->task, uint64_t, count) : NULL;
  if (addresses) {
    bool is_kernel = is_in_kernel(job->library);
    Text anchor_name = profile_text(libraries->builder->profile, libraries->kernel_anchor);
    uint64_t anchor = is_kernel ? symbol_table_address_of(table, anchor_name) : 0;
    for (size_t i = 0; i < count && (anchor || !is_kernel) && task_tick(job->task, 1); i++) {
      uint64_t address = is_kernel ? address_at(job, i) - libraries->kernel_anchor_address + anchor
                         : libraries->counts_from_image
                             ? binary_image_start(binary) + address_at(job, i)
                             : binary_address(binary, address_at(job, i));
      if (address) addresses[i] = answer_from_table(job, i, table, address);
    }
    binary_add_lines(job->task, binary, addresses, count, job->answers);
    library_blame(job->task, job->library,
                  "no symbol covers them: the file may be stripped, and its debug file missing");
  }
  memory_free(addresses);
  binary_close(binary);
  job->library->binary = NULL;
}

static void use_jit_map(const Job *job) {
  SymbolTable table = {.names.task = job->task};
  if (jit_symbols_load(job->libraries, job->library, &table))
    for (size_t i = 0; i < job->library->locations.count && task_tick(job->task, 1); i++)
      answer_from_table(job, i, &table, address_at(job, i));
  symbol_table_free(&table);
}

static void use_saved_symbols(const Job *job, const SavedSymbols *saved) {
  const Library *library = job->library;
  uint64_t to_absolute = library_is_file(library) ? library->start - library->file_offset : 0;
  uint64_t shift = saved->base == SAVED_BY_FILE_OFFSET ? 0
                   : saved->base == SAVED_BY_ADDRESS   ? to_absolute
                                                       : to_absolute - library->start;
  for (size_t i = 0; i < library->locations.count && task_tick(job->task, 1); i++)
    if (!job->answers->frames[i].name)
      answer_from_table(job, i, &saved->table, address_at(job, i) + shift + saved->shift);
}

static void use_kernel_symbols(const Job *job, const KernelSymbols *symbols) {
  Library *library = job->library;
  bool is_module = library->key.kind == LIBRARY_MODULE;
  Text module = is_module ? text_of(library_path(job->libraries, library)) : TEXT("");
  for (size_t i = 0; i < library->locations.count && task_tick(job->task, 1); i++)
    answer(job, i, kernel_symbols_find(symbols, module, address_at(job, i)));
  if (!symbols->cause) return;
  library_blame(job->task, library, "%s", symbols->cause);
  if (!is_module && job->libraries->kernel_anchor_address) use_binary(job);
}

static void symbolize(Task *task, Work *work, size_t index, const KernelSymbols *kernel) {
  const Libraries *libraries = work->libraries;
  Library *library = &libraries->list.items[index];
  Job job = {task, libraries, library, &work->answers[index]};
  if (!library->locations.count) return;
  job.answers->frames = NEW(task, Frame, library->locations.count);
  if (!job.answers->frames) return;
  const SavedSymbols *saved = library_saved_symbols(libraries, library);
  // The recorder's own symbols are surer than a file of this machine that nothing vouches for.
  bool prefers_saved = saved && !libraries->options->symfs && !library_build_id(libraries, library);
  if (kernel) use_kernel_symbols(&job, kernel);
  if (library->key.kind == LIBRARY_JIT && !saved) use_jit_map(&job);
  if (library_is_file(library) && !prefers_saved) use_binary(&job);
  if (saved) use_saved_symbols(&job, saved);
}

// The kernel and its modules share one list, so they are one job.
static void symbolize_kernel(Task *task, Work *work) {
  const Libraries *libraries = work->libraries;
  bool is_wanted = false, wants_modules = false;
  for (size_t i = 0; i < libraries->list.count; i++) {
    const Library *library = &libraries->list.items[i];
    if (!library->locations.count) continue;
    is_wanted = is_wanted || is_in_kernel(library);
    wants_modules = wants_modules || library->key.kind == LIBRARY_MODULE;
  }
  if (!is_wanted) return;
  KernelSymbols symbols;
  kernel_symbols_load(task, libraries, wants_modules, work->kernel_list, &symbols);
  for (size_t i = 0; i < libraries->list.count && task_tick(task, 1); i++)
    if (is_in_kernel(&libraries->list.items[i])) symbolize(task, work, i, &symbols);
  symbol_table_free(&symbols.table);
}

static void take_jobs(Task *task, void *shared, unsigned part) {
  (void)part;
  Work *work = shared;
  const Libraries *libraries = work->libraries;
  for (size_t job = work->next++; job <= libraries->list.count && task_poll(task);
       job = work->next++) {
    if (!job)
      symbolize_kernel(task, work);
    else if (!is_in_kernel(&libraries->list.items[job - 1]))
      symbolize(task, work, job - 1, NULL);
  }
}

static void report(Libraries *libraries, const Library *library, size_t nameless) {
  const char *cause = library->cause;
  if (library->key.kind == LIBRARY_UNMAPPED)
    cause = "they lie in no mapping, as when code without frame pointers is recorded with -g";
  else if (library->key.kind == LIBRARY_OTHER)
    cause = "the recording has no symbols for them";
  else if (!libraries->options->may_open_files)
    cause = "no file is opened for a BLOB; pass the recording's path";
  else if (!cause)
    cause = "no symbol covers them";
  const char *path = library_path(libraries, library);
  builder_problem(libraries->builder, NO_NUMBER, "%.200s: no name for %zu of %zu addresses: %s",
                  *path ? path : "[unknown]", nameless, library->locations.count, cause);
}

static void publish(Libraries *libraries, const Library *library, Answers *answers) {
  Builder *builder = libraries->builder;
  Profile *profile = builder->profile;
  StringId *ids = NEW(builder->task, StringId, pool_id_limit(&answers->strings));
  if (!ids) return;
  for (StringId id = 1; id < pool_id_limit(&answers->strings) && task_tick(builder->task, 1); id++)
    ids[id] = builder_string(builder, pool_text(&answers->strings, id));
  for (size_t i = 0; i < answers->symbols.count; i++) {
    Symbol *symbol = &answers->symbols.items[i];
    symbol->name = ids[symbol->name];
    symbol->source_file = ids[symbol->source_file];
  }
  size_t nameless = 0;
  for (size_t i = 0; i < library->locations.count && task_tick(builder->task, 1); i++) {
    const Frame *found = &answers->frames[i];
    uint32_t frame = library->locations.items[i].frame;
    if (found->name) profile->frames.items[frame].name = ids[found->name];
    nameless += !found->name;
    if (found->symbol_count)
      builder_symbolize(builder, frame, answers->symbols.items + found->first_symbol,
                        found->symbol_count);
  }
  memory_free(ids);
  if (library->mapping)
    profile->mappings.items[library->mapping].build_id = library_build_id(libraries, library);
  if (nameless) report(libraries, library, nameless);
}

bool libraries_symbolize(Libraries *libraries, Preload *preload) {
  Task *task = libraries->builder->task;
  size_t count = libraries->list.count;
  for (size_t i = 0; i < libraries->saved.count && task_tick(task, 1); i++)
    symbol_table_seal(&libraries->saved.items[i].table);
  hand_over_binaries(preload, libraries);
  Work work = {.libraries = libraries,
               .kernel_list = &preload->kernel,
               .answers = NEW(task, Answers, count)};
  if (!work.answers) return false;
  if (task_ok(task)) parallel_run(task, parallel_parts(task, count, 1), take_jobs, &work);
  for (size_t i = 0; i < count; i++) {
    Answers *answers = &work.answers[i];
    if (task_ok(task) && answers->frames) publish(libraries, &libraries->list.items[i], answers);
    pool_free(&answers->strings);
    memory_free(answers->frames);
    VECTOR_FREE(&answers->symbols);
  }
  memory_free(work.answers);
  return task_ok(task);
}

void libraries_close_binaries(Libraries *libraries) {
  for (size_t i = 0; i < libraries->list.count; i++) binary_close(libraries->list.items[i].binary);
}
