#include "symbols/demangle.h"

// As in `@plt`, ` (inlined)` and `+0x1c`.
#define SUFFIX_STARTS "@ +"

#if WITH_LIBIBERTY

#include <libiberty/demangle.h>
#include <setjmp.h>

// Back references let a short name expand exponentially, so the output is bounded as well.
// libiberty itself declines C++ names past 1,024 bytes, and bounds its recursion.
enum { MOST_MANGLED_BYTES = 4096, MOST_DEMANGLED_BYTES = 64 << 10, MOST_PACK_STEPS = 1 << 22 };

typedef int (*Demangler)(const char *, int, demangle_callbackref, void *);

typedef struct {
  Buffer *out;
  size_t printed;
  jmp_buf too_long;
} Printer;

static bool is_ascii(Text text) {
  for (size_t i = 0; i < text.size; i++)
    if (text.data[i] & 0x80) return false;
  return true;
}

static void print_piece(const char *data, size_t size, void *context) {
  Printer *printer = context;
  printer->printed += size;
  // The demanglers hold no memory, except while they print a Rust name that is not ASCII.
  if (printer->printed <= MOST_DEMANGLED_BYTES)
    buffer_append(printer->out, (Text){data, size});
  else if (is_ascii((Text){data, size}))
    longjmp(printer->too_long, 1);
}

static bool run_demangler(Demangler demangler, const char *mangled, Printer *printer) {
  printer->printed = 0;
  if (setjmp(printer->too_long)) return false;
  return demangler(mangled, DMGL_NO_OPTS, print_piece, printer) &&
         printer->printed <= MOST_DEMANGLED_BYTES && printer->printed;
}

static bool try_demangler(Demangler demangler, const char *mangled, Buffer *out) {
  size_t start = out->size;
  Printer printer = {.out = out};
  if (run_demangler(demangler, mangled, &printer) && task_ok(out->task)) return true;
  out->size = start;
  return false;
}

// To expand a parameter pack libiberty follows every back reference, printing nothing meanwhile.
// A substitution that is used n times multiplies that walk by at most n + 1.
static bool may_expand_packs_slowly(const char *mangled) {
  if (!strstr(mangled, "Dp") && !strstr(mangled, "sp") && !strstr(mangled, "sZ")) return false;
  uint16_t uses[256] = {0};
  uint64_t steps = 1;
  for (const char *at = strchr(mangled, 'S'); at; at = strchr(at + 1, 'S')) {
    size_t digits = strspn(at + 1, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"), index = 0;
    if (at[1 + digits] != '_') continue;
    for (size_t i = 1; i <= digits; i++)
      index = index * 36 + (size_t)(char_is_digit(at[i]) ? at[i] - '0' : at[i] - 'A' + 10);
    uint16_t *count = index < COUNT_OF(uses) && digits ? &uses[index] : NULL;
    steps = count ? steps / (*count + 1U) * (*count + 2U) : steps * (digits ? 2 : 1);
    if (count) ++*count;
    if (steps > MOST_PACK_STEPS) return true;
  }
  return false;
}

static bool append_mangled(Buffer *out, Text name) {
  if (name.size < 3 || name.data[0] != '_') return false;
  // Mach-O puts one more underscore before every symbol.
  if (name.data[1] == '_') name = text_from(name, 1);
  if ((name.data[1] != 'Z' && name.data[1] != 'R') || name.size > MOST_MANGLED_BYTES) return false;
  size_t size = strcspn(name.data, SUFFIX_STARTS);
  char mangled[MOST_MANGLED_BYTES + 1];
  memcpy(mangled, name.data, size);
  mangled[size] = '\0';
  // Rust's legacy names are valid C++ names too, so Rust is tried first.
  if (!try_demangler(rust_demangle_callback, mangled, out) &&
      (may_expand_packs_slowly(mangled) ||
       !try_demangler(cplus_demangle_v3_callback, mangled, out)))
    return false;
  buffer_append(out, text_from(name, size));
  return true;
}

#else

static bool append_mangled(Buffer *out, Text name) {
  (void)out;
  (void)name;
  return false;
}

#endif

// ---- Rust's legacy names, as a C++ demangler leaves them: `_$LT$a..B$GT$::f::h` and a hash.

enum { HASH_DIGITS = 16, HASH_BYTES = HASH_DIGITS + 3 };

// Where `::h` and the hash end the name, but for a suffix; or NULL.
static const char *find_rust_hash(const char *name) {
  for (const char *at = strstr(name, "::h"); at; at = strstr(at + 1, "::h"))
    if (at > name && strspn(at + 3, "0123456789abcdef") == HASH_DIGITS &&
        (strchr(SUFFIX_STARTS ".", at[HASH_BYTES]) || !strncmp(at + HASH_BYTES, "_[", 2)))
      return at;
  return NULL;
}

// Takes an escape such as `$LT$` or `$u20$` off *rest. 0 if it starts with none.
static char take_rust_escape(Text *rest) {
  static const char *const NAMED[] = {"@$SP$", "*$BP$", "&$RF$", "<$LT$",
                                      ">$GT$", "($LP$", ")$RP$", ",$C$"};
  if (!text_starts_with(*rest, TEXT("$"))) return 0;
  for (size_t i = 0; i < COUNT_OF(NAMED); i++) {
    Text escape = text_of(NAMED[i] + 1);
    if (!text_starts_with(*rest, escape)) continue;
    *rest = text_from(*rest, escape.size);
    return NAMED[i][0];
  }
  uint64_t code = 0;
  if (rest->size < 5 || rest->data[1] != 'u' || rest->data[4] != '$' ||
      !text_to_hex((Text){rest->data + 2, 2}, &code) || code < ' ' || code > '~')
    return 0;
  *rest = text_from(*rest, 5);
  return (char)code;
}

static void append_rust_path(Buffer *out, Text path) {
  for (Text rest = path; rest.size;) {
    // An underscore is put before a part that would start with an escape.
    if (text_starts_with(rest, TEXT("_$")) && (rest.data == path.data || rest.data[-1] == ':'))
      rest = text_from(rest, 1);
    char escaped = take_rust_escape(&rest);
    if (escaped) {
      buffer_append_char(out, escaped);
    } else if (text_starts_with(rest, TEXT(".."))) {
      buffer_append(out, TEXT("::"));
      rest = text_from(rest, 2);
    } else {
      buffer_append_char(out, rest.data[0]);
      rest = text_from(rest, 1);
    }
  }
}

static bool append_half_demangled(Buffer *out, Text name) {
  const char *hash = find_rust_hash(name.data);
  if (!hash) {
    // Some tools drop the hash. Only Rust has these escapes in a path.
    bool is_rust =
        strstr(name.data, "::") && (strstr(name.data, "$LT$") || strstr(name.data, "$u7b$"));
    if (is_rust) append_rust_path(out, name);
    return is_rust;
  }
  append_rust_path(out, text_head(name, (size_t)(hash - name.data)));
  const char *suffix = hash + HASH_BYTES;
  // Such as `.llvm.123`, which the demangler drops too.
  if (*suffix == '.') suffix += strcspn(suffix, SUFFIX_STARTS);
  buffer_append(out, text_from(name, (size_t)(suffix - name.data)));
  return true;
}

// ---- Any name.

static bool append_symbol(Buffer *out, Text name) {
  return append_mangled(out, name) || append_half_demangled(out, name);
}

bool demangle_append(Buffer *out, Text name) {
  if (!name.size) return false;
  // DTrace writes module`symbol, and Windows' tools module!symbol.
  size_t module = strcspn(name.data, "`!") + 1, start = out->size;
  if (module < name.size) {
    buffer_append(out, text_head(name, module));
    if (append_symbol(out, text_from(name, module))) return true;
    out->size = start;
  }
  return append_symbol(out, name);
}
