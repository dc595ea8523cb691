// The symbols that simpleperf and hiperf save in their recordings.
#include "formats/perf_data/recording.h"
#include "io/protobuf.h"

enum { SIMPLEPERF_KERNEL, SIMPLEPERF_MODULE, SIMPLEPERF_ELF, SIMPLEPERF_DEX };
enum { HIPERF_KERNEL, HIPERF_MODULE, HIPERF_KERNEL_THREAD, HIPERF_ELF };

// Field numbers in simpleperf's FileFeature message and its Symbol.
enum { FILE_PATH = 1, FILE_TYPE, FILE_ADDRESS, FILE_SYMBOL, FILE_ELF = 6, FILE_MODULE };
enum { SYMBOL_ADDRESS = 1, SYMBOL_SIZE, SYMBOL_NAME };

#define NO_OFFSET UINT64_MAX

typedef struct {
  Text path;
  uint64_t type;
  uint64_t code_address, code_offset; // of the first code; old files have no offset
} SimpleperfFile;

static SymbolTable *save_simpleperf_file(Libraries *libraries, SimpleperfFile file) {
  bool has_offset = file.code_offset != NO_OFFSET;
  uint64_t shift = file.code_address - (has_offset ? file.code_offset : 0);
  if (file.type == SIMPLEPERF_DEX)
    return libraries_save_symbols(libraries, file.path, SAVED_BY_FILE_OFFSET, 0);
  if (file.type != SIMPLEPERF_ELF && (file.type != SIMPLEPERF_MODULE || !has_offset))
    return libraries_save_symbols(libraries, file.path, SAVED_BY_ADDRESS, 0);
  bool is_by_offset = file.type == SIMPLEPERF_ELF && has_offset;
  return libraries_save_symbols(
      libraries, file.path, is_by_offset ? SAVED_BY_FILE_OFFSET : SAVED_BY_MAPPING_OFFSET, shift);
}

// The kernel's symbols have no sizes, but every one that was hit is saved, so each may reach to the
// next. A stripped file has functions in between.
static bool add_symbol(SymbolTable *table, bool is_kernel, uint64_t address, uint64_t size,
                       Text name) {
  uint64_t most = is_kernel ? LARGEST_KERNEL_FUNCTION : 1;
  SymbolRange range = {
      .start = address, .end = address + (size ? size : most), .is_unsized = !size};
  return symbol_table_add(table, range, name);
}

static bool read_plain_file(Libraries *libraries, Text bytes) {
  Fields fields = {bytes, false};
  SimpleperfFile file = {.path = fields_string(&fields), .code_offset = NO_OFFSET};
  file.type = fields_u32(&fields);
  file.code_address = fields_u64(&fields);
  uint32_t count = fields_u32(&fields);
  Fields symbols = fields;
  for (uint32_t i = 0; i < count && !fields.overran; i++) {
    fields_bytes(&fields, 12);
    fields_string(&fields);
  }
  if (fields.overran) return false;
  if (fields.rest.size == 8) file.code_offset = fields_u64(&fields);
  SymbolTable *table = save_simpleperf_file(libraries, file);
  for (uint32_t i = 0; table && i < count; i++) {
    uint64_t address = fields_u64(&symbols);
    uint32_t size = fields_u32(&symbols);
    if (!add_symbol(table, file.type < SIMPLEPERF_ELF, address, size, fields_string(&symbols)))
      break;
  }
  return true;
}

// The last field with this tag; zeroed if there is none.
static ProtoField field_of(Text message, uint32_t tag) {
  ProtoField found = {0}, field;
  while (proto_take_field(&message, &field) == PROTO_FIELD)
    if (field.tag == tag) found = field;
  return found;
}

static bool read_protobuf_file(Libraries *libraries, Text message) {
  SimpleperfFile file = {.path = field_of(message, BYTES_TAG(FILE_PATH)).bytes,
                         .type = field_of(message, VARINT_TAG(FILE_TYPE)).value,
                         .code_address = field_of(message, VARINT_TAG(FILE_ADDRESS)).value};
  uint32_t detail_tag = BYTES_TAG(file.type == SIMPLEPERF_ELF ? FILE_ELF : FILE_MODULE);
  file.code_offset = field_of(field_of(message, detail_tag).bytes, VARINT_TAG(1)).value;
  SymbolTable *table = save_simpleperf_file(libraries, file);
  ProtoField field;
  while (table && proto_take_field(&message, &field) == PROTO_FIELD)
    if (field.tag == BYTES_TAG(FILE_SYMBOL) &&
        !add_symbol(table, file.type < SIMPLEPERF_ELF,
                    field_of(field.bytes, VARINT_TAG(SYMBOL_ADDRESS)).value,
                    field_of(field.bytes, VARINT_TAG(SYMBOL_SIZE)).value,
                    field_of(field.bytes, BYTES_TAG(SYMBOL_NAME)).bytes))
      break;
  return !message.size;
}

bool simpleperf_read_files(Libraries *libraries, Text bytes, bool is_protobuf) {
  Fields fields = {bytes, false};
  while (fields.rest.size && task_tick(libraries->builder->task, 1)) {
    Text file = fields_bytes(&fields, fields_u32(&fields));
    if (fields.overran || !(is_protobuf ? read_protobuf_file : read_plain_file)(libraries, file))
      return false;
  }
  return true;
}

static bool is_hex(Text text) {
  for (size_t i = 0; i < text.size; i++)
    if (!char_is_digit(text.data[i]) && (text.data[i] < 'a' || text.data[i] > 'f')) return false;
  return text.size;
}

bool hiperf_read_files(Libraries *libraries, Text bytes) {
  // The address of a Thumb function has its lowest bit set.
  Text arch = profile_metadata(libraries->builder->profile, TEXT("arch"));
  bool is_arm = text_starts_with(arch, TEXT("arm")) || text_equals(arch, TEXT("aarch64"));
  Fields fields = {bytes, false};
  for (uint32_t files = fields_u32(&fields); files && !fields.overran; files--) {
    Text path = fields_sized_string(&fields);
    uint32_t type = fields_u32(&fields);
    uint64_t code_address = fields_u64(&fields);
    uint64_t shift = code_address - fields_u64(&fields);
    Text build_id = fields_sized_string(&fields);
    if (is_hex(build_id))
      libraries_set_build_id(libraries, path, builder_string(libraries->builder, build_id));
    // Older versions give ELF files the number that kernel threads have now.
    bool is_file =
        type > HIPERF_KERNEL_THREAD || (type == HIPERF_KERNEL_THREAD && code_address != UINT64_MAX);
    SavedBase base = is_file                 ? SAVED_BY_FILE_OFFSET
                     : type == HIPERF_MODULE ? SAVED_BY_MAPPING_OFFSET
                                             : SAVED_BY_ADDRESS;
    SymbolTable *table =
        libraries_save_symbols(libraries, path, base, base == SAVED_BY_FILE_OFFSET ? shift : 0);
    if (!table || !task_tick(libraries->builder->task, 1)) return true;
    for (uint32_t symbols = fields_u32(&fields); symbols && !fields.overran; symbols--) {
      uint64_t address = fields_u64(&fields);
      uint32_t size = fields_u32(&fields);
      if (is_arm && type <= HIPERF_ELF) address &= ~(uint64_t)1;
      if (!add_symbol(table, !is_file, address, size, fields_sized_string(&fields))) return true;
    }
  }
  return !fields.overran;
}
