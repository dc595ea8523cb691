// Opens and closes ELF files, and finds their sections and their DWARF.
#include "symbols/elf_file.h"

#if WITH_LIBDW

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <setjmp.h>

#include "symbols/host.h"

// libdw's handler takes no argument, so the way out has to be kept for each thread.
static _Thread_local jmp_buf *out_of_memory_exit;

static void choose_elf_version(void) { elf_version(EV_CURRENT); }

static void prepare_libelf(void) {
  static OsOnce once = OS_ONCE;
  os_once(&once, choose_elf_version);
}

static bool identify(ElfFile *file) {
  if (!file->elf || elf_kind(file->elf) != ELF_K_ELF) {
    elf_file_close(file);
    errno = ENOEXEC;
    return false;
  }
  const void *id = NULL;
  ssize_t size = dwelf_elf_gnu_build_id(file->elf, &id);
  if (size > 0) file->build_id = build_id_from_bytes((Text){id, (size_t)size});
  return true;
}

bool elf_file_open(ElfFile *file, const char *path) {
  int descriptor = host_open(path, sizeof(Elf32_Ehdr));
  if (descriptor < 0) return false;
  prepare_libelf();
  FileStatus status;
  if (os_status(descriptor, &status)) file->inode = status.inode;
  file->generation = os_file_generation(descriptor);
  file->elf = elf_begin(descriptor, ELF_C_READ_MMAP_PRIVATE, NULL);
  // No descriptor stays open, as a recording may name thousands of files.
  if (file->elf && elf_cntl(file->elf, ELF_C_FDREAD) != 0) elf_file_close(file);
  os_close(descriptor);
  return identify(file);
}

bool elf_file_open_vdso(Task *task, ElfFile *file) {
  Text image = os_vdso();
  file->image = image.data ? NEW_UNSET(task, char, image.size) : NULL;
  if (!file->image) return false;
  prepare_libelf();
  file->elf = elf_memory(memcpy(file->image, image.data, image.size), image.size);
  return identify(file);
}

void elf_file_close(ElfFile *file) {
  elf_end(file->elf);
  memory_free(file->image);
  *file = (ElfFile){0};
}

Elf_Scn *elf_section(Elf *elf, const char *name) {
  size_t names = 0;
  if (!elf || elf_getshdrstrndx(elf, &names) != 0) return NULL;
  for (Elf_Scn *section = elf_nextscn(elf, NULL); section; section = elf_nextscn(elf, section)) {
    GElf_Shdr header;
    if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS) continue;
    const char *found = elf_strptr(elf, names, header.sh_name);
    if (found && strcmp(found, name) == 0) return section;
  }
  return NULL;
}

Text elf_section_bytes(Elf_Scn *section) {
  const Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
  return data && data->d_buf ? (Text){data->d_buf, data->d_size} : TEXT("");
}

bool elf_has_dwarf(Elf *elf) {
  return elf_section(elf, ".debug_info") || elf_section(elf, ".zdebug_info");
}

static __attribute__((noreturn)) void leave_libdw(void) { longjmp(*out_of_memory_exit, 1); }

// libdw starts by unpacking every section that it knows. These tell nothing about code, so they are
// marked as having no contents, in our own copy of their headers.
static void hide_unused_sections(Elf *elf) {
  static const char *const UNUSED[] = {".debug_loc", ".debug_loclists", ".debug_macro",
                                       ".debug_macinfo", ".debug_pubnames"};
  for (size_t i = 0; i < COUNT_OF(UNUSED); i++) {
    Elf_Scn *section = elf_section(elf, UNUSED[i]);
    GElf_Shdr header;
    if (!section || !gelf_getshdr(section, &header)) continue;
    header.sh_type = SHT_NOBITS;
    gelf_update_shdr(section, &header);
  }
}

static Dwarf *begin_dwarf(Elf *elf) {
  hide_unused_sections(elf);
  Dwarf *dwarf = elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
  if (dwarf) dwarf_new_oom_handler(dwarf, leave_libdw);
  return dwarf;
}

Dwarf *binary_dwarf(Binary *binary) {
  if (binary->dwarf_was_tried) return binary->dwarf;
  binary->dwarf_was_tried = true;
  Elf *elf = elf_has_dwarf(binary->debug.elf) ? binary->debug.elf : binary->main.elf;
  if (elf_section(elf, ".gnu_debugaltlink")) {
    // Left to itself, libdw would open whatever the link names.
    binary->shared_dwarf = begin_dwarf(binary->shared.elf);
    if (!binary->shared_dwarf) return NULL;
  }
  binary->dwarf = begin_dwarf(elf);
  if (binary->dwarf && binary->shared_dwarf) dwarf_setalt(binary->dwarf, binary->shared_dwarf);
  return binary->dwarf;
}

bool binary_guard(Task *task, void (*work)(void *context), void *context) {
  jmp_buf way_out;
  out_of_memory_exit = &way_out;
  if (setjmp(way_out))
    task_out_of_memory(task);
  else
    work(context);
  out_of_memory_exit = NULL;
  return task_ok(task);
}

uint64_t binary_address(const Binary *binary, uint64_t file_offset) {
  for (size_t i = 0; i < binary->segments.count; i++) {
    const Segment *segment = &binary->segments.items[i];
    if (file_offset - segment->file_offset < segment->size)
      return file_offset - segment->file_offset + segment->address;
  }
  return 0;
}

uint64_t binary_image_start(const Binary *binary) {
  return binary->segments.count ? binary->segments.items[0].address : 0;
}

void binary_close(Binary *binary) {
  if (!binary) return;
  if (binary->eh_frame) dwarf_cfi_end(binary->eh_frame);
  dwarf_end(binary->dwarf);
  dwarf_end(binary->shared_dwarf);
  elf_file_close(&binary->main);
  elf_file_close(&binary->debug);
  elf_file_close(&binary->shared);
  VECTOR_FREE(&binary->segments);
  symbol_table_free(&binary->symbols);
  memory_free(binary);
}

#endif
