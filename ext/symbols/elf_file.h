// What the files that use libelf and libdw share. libdwfl is not used: it may ask debuginfod.
#pragma once

#include "symbols/binary.h"

#if WITH_LIBDW

#include <elfutils/libdw.h>
#include <gelf.h>

// Zeroed when not open.
typedef struct {
  Elf *elf;
  char *image; // owned memory behind `elf`, if it is no file
  BuildId build_id;
  uint64_t inode, generation; // the generation is 0 if the file system does not tell
} ElfFile;

typedef struct {
  uint64_t file_offset, size, address;
  bool is_code;
} Segment;

struct Binary {
  ElfFile main;   // not open if only the debug file was found
  ElfFile debug;  // a separate debug file
  ElfFile shared; // what dwz moved out of several debug files
  VECTOR(Segment) segments;
  SymbolTable symbols; // empty until they are asked for
  bool dwarf_was_tried, eh_frame_was_tried;
  Dwarf *dwarf, *shared_dwarf;
  Dwarf_CFI *eh_frame;
};

// False with errno set: to ENOEXEC for a file that is not ELF.
bool elf_file_open(ElfFile *file, const char *path);
// This process's own vDSO.
bool elf_file_open_vdso(Task *task, ElfFile *file);
void elf_file_close(ElfFile *file);

// The section with this name, if it has contents. `elf` may be NULL.
Elf_Scn *elf_section(Elf *elf, const char *name);
Text elf_section_bytes(Elf_Scn *section);
bool elf_has_dwarf(Elf *elf);

// The binary's DWARF, or NULL. Call it, and use the result, within binary_guard.
Dwarf *binary_dwarf(Binary *binary);
// Runs `work`, and leaves it early if libdw runs out of memory, where libdw would exit.
bool binary_guard(Task *task, void (*work)(void *context), void *context);

#endif
