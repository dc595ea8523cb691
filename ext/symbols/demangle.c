#include "symbols/demangle.h"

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

bool demangle_append(Buffer *out, Text name) {
  if (name.size < 3 || name.data[0] != '_') return false;
  // Mach-O puts one more underscore before every symbol.
  if (name.data[1] == '_') name = text_from(name, 1);
  if ((name.data[1] != 'Z' && name.data[1] != 'R') || name.size > MOST_MANGLED_BYTES) return false;
  size_t size = strcspn(name.data, "@ ");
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

bool demangle_append(Buffer *out, Text name) {
  (void)out;
  (void)name;
  return false;
}

#endif
