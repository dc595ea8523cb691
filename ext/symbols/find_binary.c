// Finds a library's binary and debug files, and refuses any that could give a wrong name.
#include "symbols/elf_file.h"

#if WITH_LIBDW

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <zlib.h>

#include "io/fields.h"
#include "symbols/host.h"

enum { SMALLEST_PAGE = 4 << 10, LARGEST_PAGE = 64 << 10, MOST_SEGMENTS = 256 };
#define DEBUG_ROOT "/usr/lib/debug"

typedef struct {
  Task *task;
  const Libraries *libraries;
  Library *library;
  Binary *binary;
  const char *symfs; // or NULL
  Text build_id;     // what a file must have; empty if unknown
  Path recorded, candidate, found, debug_found;
  int open_error; // the most telling reason that a candidate could not be opened
} Search;

static bool read_segments(Search *search, Elf *elf) {
  Binary *binary = search->binary;
  binary->segments.count = 0;
  GElf_Phdr header;
  for (int i = 0; i < MOST_SEGMENTS && gelf_getphdr(elf, i, &header); i++) {
    bool is_code = header.p_flags & PF_X;
    Segment segment = {header.p_offset, is_code ? header.p_memsz : header.p_filesz, header.p_vaddr,
                       is_code};
    if (header.p_type == PT_LOAD && !VECTOR_PUSH(search->task, &binary->segments, segment))
      return false;
  }
  return true;
}

// Whether the library's first mapping of code takes in a whole segment of code.
static bool fits_mapping(const Search *search) {
  const Library *library = search->library;
  for (size_t i = 0; i < search->binary->segments.count; i++) {
    const Segment *segment = &search->binary->segments.items[i];
    if (segment->is_code && segment->file_offset >= library->file_offset &&
        segment->file_offset - library->file_offset + segment->size <=
            library->end - library->start)
      return true;
  }
  return false;
}

// Without a build id, whether the file now at the recorded path can be the one that was there.
static bool seems_unchanged(const Search *search, const ElfFile *file) {
  const LibraryKey *key = &search->library->key;
  if (!key->inode) return !search->symfs && fits_mapping(search);
  return key->inode == file->inode &&
         (!key->generation || !file->generation || (uint32_t)key->generation == file->generation);
}

static bool accept_main(Search *search, const char *path) {
  ElfFile *file = &search->binary->main;
  if (!read_segments(search, file->elf)) return false;
  if (search->build_id.size)
    return build_ids_agree(search->build_id, text_of(file->build_id.hex)) ||
           library_blame(search->task, search->library,
                         "%.150s has build id %.40s, but the recording's is %.40s", path,
                         *file->build_id.hex ? file->build_id.hex : "(none)",
                         search->build_id.data);
  return path != search->recorded.text || seems_unchanged(search, file) ||
         library_blame(search->task, search->library,
                       "the recording has no build id for it, and the file now at that path is "
                       "another; if it is a true copy, set the option symfs to /");
}

static bool try_main(Search *search, const char *path) {
  if (!elf_file_open(&search->binary->main, path)) {
    if (errno != ENOENT && errno != ENOTDIR && !search->open_error) search->open_error = errno;
    return false;
  }
  if (accept_main(search, path)) return path_printf(&search->found, "%s", path);
  elf_file_close(&search->binary->main);
  return false;
}

static bool try_cache(Search *search, bool (*try_file)(Search *, const char *), const char *name) {
  Path *path = &search->candidate;
  return search->build_id.size &&
         ((search->symfs &&
           try_file(search, path_in_cache(path, search->symfs, search->build_id, name))) ||
          try_file(search, path_in_cache(path, NULL, search->build_id, name)));
}

// Tries an absolute path under symfs, and then as it is.
static bool try_roots(Search *search, bool (*try_file)(Search *, const char *), const char *path) {
  Path rooted;
  return (search->symfs && try_file(search, path_printf(&rooted, "%s%s", search->symfs, path))) ||
         try_file(search, path);
}

static bool find_file(Search *search) {
  const char *recorded = search->recorded.text, *symfs = search->symfs;
  Path *path = &search->candidate;
  bool has_id = search->build_id.size, is_absolute = recorded[0] == '/';
  // Without a build id, what symfs has is taken on the user's word.
  return (symfs && try_main(search, path_printf(path, "%s/%s", symfs, recorded + is_absolute))) ||
         (symfs && has_id && is_absolute &&
          try_main(search, path_printf(path, "%s%s", symfs, strrchr(recorded, '/')))) ||
         (is_absolute && try_main(search, recorded)) || try_cache(search, try_main, "/elf") ||
         try_cache(search, try_main, "");
}

static bool find_vdso(Search *search) {
  if (try_cache(search, try_main, "/vdso")) return true;
  bool is_64_bit = search->library->start > UINT32_MAX;
  if ((search->build_id.size || (is_64_bit && host_runs_recorded_kernel(search->libraries))) &&
      elf_file_open_vdso(search->task, &search->binary->main) &&
      accept_main(search, "the running kernel's vDSO"))
    return true;
  elf_file_close(&search->binary->main);
  return library_blame(search->task, search->library, "it belongs to another kernel");
}

static bool find_vmlinux(Search *search) {
  Text release = profile_metadata(search->libraries->builder->profile, TEXT("os_release"));
  Path *path = &search->candidate;
  return search->build_id.size &&
         (try_roots(search, try_main, "/vmlinux") || try_cache(search, try_main, "/elf") ||
          try_roots(search, try_main,
                    path_printf(path, DEBUG_ROOT "/boot/vmlinux-%.*s", TEXT_SHOWN(release))) ||
          try_roots(
              search, try_main,
              path_printf(path, DEBUG_ROOT "/lib/modules/%.*s/vmlinux", TEXT_SHOWN(release))));
}

static bool has_linked_checksum(Elf *main, Elf *debug) {
  GElf_Word wanted = 0;
  size_t size = 0;
  const char *bytes = elf_rawfile(debug, &size);
  return main && bytes && dwelf_elf_gnu_debuglink(main, &wanted) &&
         crc32_z(0, (const Bytef *)bytes, size) == wanted;
}

// Keeps the best file so far, and is true once it has one with DWARF.
static bool try_debug(Search *search, const char *path) {
  Binary *binary = search->binary;
  ElfFile file = {0};
  if (!elf_file_open(&file, path)) return false;
  bool has_dwarf = elf_has_dwarf(file.elf);
  bool is_better = has_dwarf || (!binary->debug.elf && elf_section(file.elf, ".symtab"));
  if (!is_better ||
      !(search->build_id.size ? build_ids_agree(search->build_id, text_of(file.build_id.hex))
                              : has_linked_checksum(binary->main.elf, file.elf))) {
    elf_file_close(&file);
    return false;
  }
  elf_file_close(&binary->debug);
  binary->debug = file;
  path_printf(&search->debug_found, "%s", path);
  return has_dwarf;
}

static bool try_build_id_folders(Search *search, bool (*try_file)(Search *, const char *)) {
  Text id = search->build_id;
  Path name, *path = &search->candidate;
  if (id.size < 2) return false;
  path_printf(&name, "/.build-id/%.2s/%s.debug", id.data, id.data + 2);
  return try_roots(search, try_file, path_printf(path, DEBUG_ROOT "%s", name.text)) ||
         (search->symfs && try_file(search, path_printf(path, "%s%s", search->symfs, name.text)));
}

// The length of a path's folder, with its last slash.
static int folder_size(const Path *path) {
  return (int)(strlen(path->text) - text_file_name(text_of(path->text)).size);
}

static bool try_debug_link(Search *search) {
  GElf_Word checksum = 0;
  Elf *main = search->binary->main.elf;
  const char *link = main ? dwelf_elf_gnu_debuglink(main, &checksum) : NULL;
  if (!link) return false;
  const Path *found = &search->found, *recorded = &search->recorded;
  Path *path = &search->candidate;
  return try_debug(search, path_printf(path, "%.*s%s", folder_size(found), found->text, link)) ||
         try_debug(search,
                   path_printf(path, "%.*s.debug/%s", folder_size(found), found->text, link)) ||
         try_roots(
             search, try_debug,
             path_printf(path, DEBUG_ROOT "%.*s%s", folder_size(recorded), recorded->text, link));
}

static bool try_shared(Search *search, const char *path) {
  ElfFile *file = &search->binary->shared;
  if (!elf_file_open(file, path)) return false;
  if (build_ids_agree(search->build_id, text_of(file->build_id.hex)) &&
      !elf_section(file->elf, ".gnu_debugaltlink"))
    return true;
  elf_file_close(file);
  return false;
}

static void find_shared(Search *search) {
  bool is_separate = elf_has_dwarf(search->binary->debug.elf);
  Elf *elf = is_separate ? search->binary->debug.elf : search->binary->main.elf;
  Fields link = {elf_section_bytes(elf_section(elf, ".gnu_debugaltlink")), false};
  Text name = fields_string(&link);
  if (link.overran) return;
  BuildId id = build_id_from_bytes(link.rest);
  search->build_id = text_of(id.hex);
  // A relative link starts from the file itself, not from a symbolic link to it.
  Path real;
  bool is_found =
      name.data[0] == '/'
          ? try_roots(search, try_shared, name.data)
          : os_real_path(is_separate ? search->debug_found.text : search->found.text, &real) &&
                try_shared(search, path_printf(&search->candidate, "%.*s%s", folder_size(&real),
                                               real.text, name.data));
  if (!is_found) try_build_id_folders(search, try_shared);
  search->build_id = (Text){0};
}

static void find_debug(Search *search) {
  const ElfFile *main = &search->binary->main;
  if (*main->build_id.hex) search->build_id = text_of(main->build_id.hex);
  if (!elf_has_dwarf(main->elf) && !try_build_id_folders(search, try_debug) &&
      !try_debug_link(search) && !try_cache(search, try_debug, "/debug"))
    try_cache(search, try_debug, "/elf"); // the file may have been stripped since
}

// A debug file keeps the addresses of its segments, but not their offsets. The mapping tells the
// offset of the code, if it has just the size of that segment.
static bool place_debug_file(Search *search) {
  const Library *library = search->library;
  Binary *binary = search->binary;
  if (!binary->debug.elf || !read_segments(search, binary->debug.elf)) return false;
  if (library->key.kind == LIBRARY_KERNEL ||
      (search->libraries && search->libraries->counts_from_image))
    return true;
  for (size_t i = 0; i < binary->segments.count; i++) {
    Segment segment = binary->segments.items[i];
    for (uint64_t page = SMALLEST_PAGE; segment.is_code && page <= LARGEST_PAGE; page *= 4) {
      uint64_t lead = segment.address % page;
      if ((lead + segment.size + page - 1) / page * page != library->end - library->start) continue;
      segment.file_offset = library->file_offset + lead;
      binary->segments.items[0] = segment;
      binary->segments.count = 1;
      return true;
    }
  }
  return false;
}

static bool blame_absence(const Search *search) {
  int error = search->open_error;
  OsErrorText room;
  const char *cause = error == EINVAL    ? "it is not a regular file, or is too small for ELF"
                      : error == ENOEXEC ? "it is not an ELF file"
                      : error            ? os_error_text(error, &room)
                      : search->symfs    ? "the file is not under symfs"
                                         : "the file is not there; the option symfs can say where";
  return library_blame(search->task, search->library, "%s", cause);
}

static bool find_all(Search *search, Text path) {
  if (search->build_id.size && text_ends_with(path, TEXT(" (deleted)")))
    path.size -= strlen(" (deleted)");
  path_printf(&search->recorded, "%.*s", (int)path.size, path.data);
  LibraryKind kind = search->library->key.kind;
  bool has_main = kind == LIBRARY_KERNEL ? find_vmlinux(search)
                  : kind == LIBRARY_VDSO ? find_vdso(search)
                                         : find_file(search);
  find_debug(search);
  if (!has_main && !place_debug_file(search)) return blame_absence(search);
  find_shared(search);
  return task_ok(search->task);
}

// `libraries` is needed only for the kernel and the vDSO.
static Binary *find_binary(Task *task, const Libraries *libraries, Library *library,
                           const char *symfs, Text path, Text build_id) {
  Search *search = NEW(task, Search, 1);
  Binary *binary = NEW(task, Binary, 1);
  bool is_found = false;
  if (search && binary) {
    search->task = task;
    search->libraries = libraries;
    search->library = library;
    search->binary = binary;
    search->symfs = symfs;
    search->build_id = build_id;
    is_found = find_all(search, path);
  }
  memory_free(search);
  if (is_found) return binary;
  binary_close(binary);
  return NULL;
}

static void open_dwarf(void *binary) { binary_dwarf(binary); }

Binary *binary_preload(Task *task, const char *symfs, Text path, Text build_id) {
  Library unmapped = {.key.kind = LIBRARY_FILE};
  Binary *binary = find_binary(task, NULL, &unmapped, symfs, path, build_id);
  memory_free(unmapped.cause);
  if (binary && binary->main.elf && binary_symbols(task, binary) &&
      binary_guard(task, open_dwarf, binary))
    return binary;
  binary_close(binary);
  return NULL;
}

Binary *library_binary(Task *task, const Libraries *libraries, Library *library) {
  // A pipe may tell a build id after the first sample.
  StringId id = library_build_id(libraries, library);
  if (library->was_searched && library->searched_build_id == id) return library->binary;
  library->was_searched = true;
  library->searched_build_id = id;
  binary_close(library->binary);
  library->binary = NULL;
  if (!libraries->options->may_open_files) return NULL;
  library->binary = find_binary(task, libraries, library, libraries->options->symfs,
                                text_of(library_path(libraries, library)),
                                profile_text(libraries->builder->profile, id));
  if (library->binary) {
    memory_free(library->cause);
    library->cause = NULL;
  }
  return library->binary;
}

#endif
