// A binary's symbol tables and PLT entries.
#include "symbols/elf_file.h"

#if WITH_LIBDW

#include "io/fields.h"

typedef struct {
  Elf *elf;
  Elf_Data *data;
  size_t names; // the index of the section with the strings
} ElfSymbols;

static ElfSymbols open_symbols(Elf *elf, const char *name) {
  Elf_Scn *section = elf_section(elf, name);
  GElf_Shdr header;
  if (!section || !gelf_getshdr(section, &header)) return (ElfSymbols){0};
  return (ElfSymbols){elf, elf_getdata(section, NULL), header.sh_link};
}

static bool read_symbol(const ElfSymbols *symbols, uint64_t index, GElf_Sym *symbol, Text *name) {
  if (!symbols->data || index > INT32_MAX || !gelf_getsym(symbols->data, (int)index, symbol))
    return false;
  *name = text_of(elf_strptr(symbols->elf, symbols->names, symbol->st_name));
  return true;
}

static bool can_name_code(const GElf_Sym *symbol, Text name) {
  int type = GELF_ST_TYPE(symbol->st_info);
  if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx >= SHN_LORESERVE) return false;
  // `$x` and its like mark the kind of code on ARM and RISC-V.
  if (type == STT_NOTYPE)
    return !text_starts_with(name, TEXT("$")) && !text_starts_with(name, TEXT(".L")) &&
           GELF_ST_VISIBILITY(symbol->st_other) != STV_HIDDEN;
  return type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_OBJECT;
}

static void add_table(SymbolTable *table, const ElfSymbols *symbols, int machine) {
  GElf_Sym symbol;
  Text name;
  GElf_Shdr section = {0};
  size_t section_index = SHN_UNDEF;
  for (size_t i = 0; read_symbol(symbols, i, &symbol, &name) && task_tick(table->names.task, 1);
       i++) {
    if (!can_name_code(&symbol, name)) continue;
    if (symbol.st_shndx != section_index &&
        !gelf_getshdr(elf_getscn(symbols->elf, symbol.st_shndx), &section))
      continue;
    section_index = symbol.st_shndx;
    if (!(section.sh_flags & SHF_EXECINSTR)) continue;
    // On ARM the lowest bit says that the function is Thumb code.
    uint64_t start = machine == EM_ARM ? symbol.st_value & ~(uint64_t)1 : symbol.st_value;
    int binding = GELF_ST_BIND(symbol.st_info);
    SymbolRange range = {.start = start,
                         .end = symbol.st_size ? start + symbol.st_size
                                               : section.sh_addr + section.sh_size,
                         .binding = binding == STB_WEAK     ? BINDING_WEAK
                                    : binding == STB_GLOBAL ? BINDING_GLOBAL
                                                            : BINDING_LOCAL,
                         .is_unsized = !symbol.st_size};
    symbol_table_add(table, range, name);
  }
}

// A PLT entry jumps through a slot, and a relocation says which function goes in that slot.
typedef struct {
  SymbolTable *table;
  ElfSymbols dynamic;
  IntMap symbol_by_slot, resolver_by_address;
  Buffer name;
} Plt;

static void index_resolvers(Plt *plt) {
  Task *task = plt->name.task;
  GElf_Sym symbol;
  for (int i = 0; gelf_getsym(plt->dynamic.data, i, &symbol) && task_tick(task, 1); i++)
    if (GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC)
      int_map_intern(task, &plt->resolver_by_address, symbol.st_value, (uint32_t)i);
}

static void index_slots(Plt *plt, const char *section_name) {
  Task *task = plt->name.task;
  Elf_Scn *section = elf_section(plt->dynamic.elf, section_name);
  Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
  GElf_Rela relocation;
  for (int i = 0; data && gelf_getrela(data, i, &relocation) && task_tick(task, 1); i++) {
    uint32_t symbol = (uint32_t)GELF_R_SYM(relocation.r_info);
    // A function that is chosen at load time is known only by the address of what chooses it.
    if (!symbol) symbol = int_map_get(&plt->resolver_by_address, (uint64_t)relocation.r_addend);
    if (symbol != NONE) int_map_set(task, &plt->symbol_by_slot, relocation.r_offset, symbol);
  }
}

// `[endbr64] [bnd] jmp *SLOT(%rip)`
static uint64_t x86_64_slot(Text code, uint64_t address) {
  size_t at = text_starts_with(code, TEXT("\xf3\x0f\x1e\xfa")) ? 4 : 0;
  at += text_starts_with(text_from(code, at), TEXT("\xf2"));
  Fields jump = {text_from(code, at), false};
  if (!text_equals(fields_bytes(&jump, 2), TEXT("\xff\x25"))) return 0;
  return address + at + 6 + (uint64_t)(int64_t)(int32_t)fields_u32(&jump);
}

// `[bti c] adrp x16, PAGE; ldr x17, [x16, OFFSET]`
static uint64_t arm64_slot(Text code, uint64_t address) {
  Fields words = {code, false};
  uint32_t adrp = fields_u32(&words);
  if (adrp == 0xd503245f) {
    adrp = fields_u32(&words);
    address += 4;
  }
  uint32_t ldr = fields_u32(&words);
  if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211) return 0;
  uint64_t pages = (adrp >> 3 & 0x1ffffc) | (adrp >> 29 & 3);
  pages = (pages ^ 0x100000) - 0x100000;
  return (address & ~(uint64_t)0xfff) + (pages << 12) + (uint64_t)(ldr >> 10 & 0xfff) * 8;
}

static void add_entries(Plt *plt, const char *section_name, int machine) {
  Elf_Scn *section = elf_section(plt->dynamic.elf, section_name);
  GElf_Shdr header;
  if (!section || !gelf_getshdr(section, &header)) return;
  Text code = elf_section_bytes(section);
  // Entries are 8, 16 or 24 bytes long, so each reaches to the next that we find.
  for (size_t at = 0; at + 8 <= code.size && task_tick(plt->name.task, 1); at += 8) {
    uint64_t address = header.sh_addr + at;
    uint64_t slot = (machine == EM_X86_64 ? x86_64_slot : arm64_slot)(text_from(code, at), address);
    GElf_Sym symbol;
    Text name;
    if (!read_symbol(&plt->dynamic, int_map_get(&plt->symbol_by_slot, slot), &symbol, &name))
      continue;
    plt->name.size = 0;
    buffer_append(&plt->name, name);
    buffer_append(&plt->name, TEXT("@plt"));
    size_t size = machine == EM_X86_64 ? 16 : 24;
    if (size > code.size - at) size = code.size - at;
    symbol_table_add(plt->table,
                     (SymbolRange){.start = address, .end = address + size, .is_unsized = true},
                     buffer_text(&plt->name));
  }
}

static void add_plt(SymbolTable *table, const ElfSymbols *dynamic, int machine) {
  if (!dynamic->data || (machine != EM_X86_64 && machine != EM_AARCH64)) return;
  Plt plt = {.table = table, .dynamic = *dynamic, .name.task = table->names.task};
  index_resolvers(&plt);
  index_slots(&plt, ".rela.plt");
  if (elf_section(dynamic->elf, ".plt.got")) index_slots(&plt, ".rela.dyn");
  add_entries(&plt, ".plt", machine);
  add_entries(&plt, ".plt.sec", machine);
  add_entries(&plt, ".plt.got", machine);
  int_map_free(&plt.symbol_by_slot);
  int_map_free(&plt.resolver_by_address);
  buffer_free(&plt.name);
}

const SymbolTable *binary_symbols(Task *task, Binary *binary) {
  SymbolTable *table = &binary->symbols;
  GElf_Ehdr header;
  if (table->reach ||
      !gelf_getehdr(binary->main.elf ? binary->main.elf : binary->debug.elf, &header))
    return table;
  table->names.task = task;
  ElfSymbols full = open_symbols(binary->debug.elf, ".symtab");
  if (!full.data) full = open_symbols(binary->main.elf, ".symtab");
  ElfSymbols dynamic = open_symbols(binary->main.elf, ".dynsym");
  add_table(table, &full, header.e_machine);
  add_table(table, &dynamic, header.e_machine);
  add_plt(table, &dynamic, header.e_machine);
  return task_ok(task) && symbol_table_seal(table) ? table : NULL;
}

#endif
