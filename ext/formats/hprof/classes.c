// The classes of an hprof file: their names, and where their instances keep references.
#include <inttypes.h>

#include "base/bounds.h"
#include "formats/hprof/hprof.h"
#include "formats/java_names.h"
#include "formats/jfr/wire.h"

// ---- Names.

static const char *primitive_name(JavaType type) {
  static const char DESCRIPTORS[JAVA_TYPES] = {
      [JAVA_BOOLEAN] = 'Z', [JAVA_CHAR] = 'C',  [JAVA_FLOAT] = 'F', [JAVA_DOUBLE] = 'D',
      [JAVA_BYTE] = 'B',    [JAVA_SHORT] = 'S', [JAVA_INT] = 'I',   [JAVA_LONG] = 'J'};
  return java_primitive_name(DESCRIPTORS[type]);
}

Text hprof_string(const Hprof *hprof, uint64_t id) {
  uint32_t string = int_map_get(&hprof->string_by_id, id);
  return pool_text(&hprof->strings, string == NONE ? NO_STRING : string);
}

static void append_java_text(Buffer *out, Text text) {
  jfr_append_string(out, (JfrString){.form = JFR_STRING_UTF8, .encoded = text});
}

static void append_class_name(const Hprof *hprof, Buffer *out, uint64_t class_id) {
  uint32_t place = int_map_get(&hprof->class_names, class_id);
  Text name = place == NONE ? (Text){0} : hprof_string(hprof, hprof->name_ids.items[place]);
  if (!name.size) {
    buffer_printf(out, "[unknown class 0x%" PRIx64 "]", class_id);
    return;
  }
  Buffer stored = {.task = out->task};
  append_java_text(&stored, name);
  java_append_class_name(out, buffer_text(&stored));
  buffer_free(&stored);
}

Text hprof_class_name(Hprof *hprof, uint64_t class_id) {
  hprof->name.size = 0;
  append_class_name(hprof, &hprof->name, class_id);
  return buffer_text(&hprof->name);
}

bool hprof_load_class(Hprof *hprof, uint64_t class_id, uint64_t name_id) {
  if (!VECTOR_PUSH(hprof->task, &hprof->name_ids, name_id) ||
      !int_map_set(hprof->task, &hprof->class_names, class_id, (uint32_t)hprof->name_ids.count - 1))
    return false;
  if (hprof_string(hprof, name_id).size > sizeof "boolean[]") return true;
  Text name = hprof_class_name(hprof, class_id);
  for (JavaType type = JAVA_BOOLEAN; type < JAVA_TYPES && text_ends_with(name, TEXT("[]")); type++)
    if (text_equals(text_head(name, name.size - 2), text_of(primitive_name(type))))
      hprof->primitive_array_ids[type] = class_id;
  return task_ok(hprof->task);
}

// ---- The tables of classes and fields.

uint32_t hprof_add_class(Hprof *hprof, uint64_t id, ClassState state) {
  JavaDump *dump = &hprof->dump;
  JavaClass added = {
      .id = id, .state = state, .next_with_references = NONE, .native_size_at = NONE};
  if (!VECTOR_PUSH(hprof->task, &dump->classes, added)) return NONE;
  return heap_graph_add_class(hprof->task, &dump->graph,
                              (HeapClass){.superclass = NONE, .loader = NONE});
}

uint32_t hprof_class(Hprof *hprof, uint64_t id) {
  uint32_t index = int_map_get(&hprof->dump.class_by_id, id);
  if (index != NONE) return index;
  index = hprof_add_class(hprof, id, CLASS_MENTIONED);
  return index != NONE && int_map_set(hprof->task, &hprof->dump.class_by_id, id, index) ? index
                                                                                        : NONE;
}

uint32_t hprof_primitive_array_class(Hprof *hprof, JavaType type) {
  JavaDump *dump = &hprof->dump;
  if (dump->primitive_arrays[type]) return dump->primitive_arrays[type] - 1;
  uint64_t id = hprof->primitive_array_ids[type];
  uint32_t index = id ? hprof_class(hprof, id) : hprof_add_class(hprof, 0, CLASS_MENTIONED);
  if (index == NONE) return NONE;
  hprof->name.size = 0;
  buffer_printf(&hprof->name, "%s[]", primitive_name(type));
  dump->graph.classes.items[index].name =
      heap_graph_name(hprof->task, &dump->graph, buffer_text(&hprof->name));
  dump->primitive_arrays[type] = index + 1;
  return task_ok(hprof->task) ? index : NONE;
}

uint32_t hprof_add_field(Hprof *hprof, JavaField field) {
  if (!VECTOR_PUSH(hprof->task, &hprof->dump.fields, field)) return NONE;
  return heap_graph_add_field(hprof->task, &hprof->dump.graph, (HeapField){0});
}

// ---- Layouts. An instance has the fields of its class, then those of each superclass in turn.

static void inherit(const Hprof *hprof, JavaClass *heir, uint32_t superclass) {
  heir->state = CLASS_READY;
  heir->all = heir->own;
  if (superclass == NONE) return;
  const JavaClass *above = &hprof->dump.classes.items[superclass];
  heir->all.primitive_bytes += above->all.primitive_bytes;
  heir->all.references += above->all.references;
  heir->next_with_references = above->own.references ? superclass : above->next_with_references;
  heir->bytes_to_next = heir->own.primitive_bytes + heir->own.references * hprof->id_bytes +
                        (above->own.references ? 0 : above->bytes_to_next);
}

// Each class is climbed past once. One that is its own superclass meets itself waiting.
bool hprof_lay_out(Hprof *hprof, uint32_t class_index) {
  JavaDump *dump = &hprof->dump;
  JavaClass *classes = dump->classes.items;
  dump->climbed.count = 0;
  uint32_t above = class_index;
  for (; above != NONE && classes[above].state == CLASS_DUMPED;
       above = dump->graph.classes.items[above].superclass) {
    classes[above].state = CLASS_WAITING;
    if (!VECTOR_PUSH(hprof->task, &dump->climbed, above)) return false;
  }
  if (above != NONE && classes[above].state != CLASS_READY) return true;
  for (size_t i = dump->climbed.count; i--;) {
    inherit(hprof, &classes[dump->climbed.items[i]], above);
    above = dump->climbed.items[i];
  }
  return true;
}

// ---- Naming, once the dump has ended.

static const char *own_kind(Text name) {
  static const char *const KINDS[][2] = {
      {"java.lang.ref.WeakReference", "KIND_WEAK_REFERENCE"},
      {"java.lang.ref.SoftReference", "KIND_SOFT_REFERENCE"},
      {"java.lang.ref.PhantomReference", "KIND_PHANTOM_REFERENCE"},
      {"java.lang.ref.FinalizerReference", "KIND_FINALIZER_REFERENCE"}, // Android's
      {"java.lang.ref.FinalReference", "KIND_FINALIZER_REFERENCE"},     // HotSpot's
  };
  for (size_t i = 0; i < COUNT_OF(KINDS); i++)
    if (text_equals(name, text_of(KINDS[i][0]))) return KINDS[i][1];
  return NULL;
}

static bool name_class(Hprof *hprof, const JavaClass *java, HeapClass *named) {
  HeapGraph *graph = &hprof->dump.graph;
  if (named->name) return true;
  Buffer *name = &hprof->name;
  name->size = 0;
  if (java->state == CLASS_OF_CLASS) buffer_append(name, TEXT("java.lang.Class<"));
  append_class_name(hprof, name, java->id);
  if (java->state == CLASS_OF_CLASS) buffer_append_char(name, '>');
  named->name = heap_graph_name(hprof->task, graph, buffer_text(name));
  named->kind = heap_graph_name(hprof->task, graph, text_of(own_kind(buffer_text(name))));
  return task_tick(hprof->task, 1 + name->size / 16);
}

// A class without a kind of its own takes that of the nearest superclass that has one.
static bool inherit_kinds(Hprof *hprof) {
  JavaDump *dump = &hprof->dump;
  HeapClass *classes = dump->graph.classes.items;
  StringId normal = heap_graph_name(hprof->task, &dump->graph, TEXT("KIND_NORMAL"));
  for (uint32_t i = 0; i < dump->classes.count && task_tick(hprof->task, 1); i++) {
    dump->climbed.count = 0;
    uint32_t above = i;
    for (; above != NONE && !classes[above].kind; above = classes[above].superclass) {
      classes[above].kind = normal;
      if (!VECTOR_PUSH(hprof->task, &dump->climbed, above)) return false;
    }
    for (size_t step = 0; above != NONE && step < dump->climbed.count; step++)
      classes[dump->climbed.items[step]].kind = classes[above].kind;
  }
  return task_ok(hprof->task);
}

static bool name_field(Hprof *hprof, uint32_t index) {
  static const char *const OURS[] = {
      [FIELD_CLASS] = "<class>", [FIELD_SUPERCLASS] = "<superclass>", [FIELD_LOADER] = "<loader>"};
  HeapGraph *graph = &hprof->dump.graph;
  JavaField field = hprof->dump.fields.items[index];
  Buffer *name = &hprof->name;
  name->size = 0;
  if (index < COUNT_OF(OURS)) {
    buffer_append_string(name, OURS[index]);
  } else {
    Text own = hprof_string(hprof, field.name_id);
    buffer_append(name, pool_text(&graph->names, graph->classes.items[field.declarer].name));
    buffer_append_char(name, '.');
    append_java_text(name, own.size ? own : TEXT("[unknown]"));
  }
  graph->fields.items[index].name = heap_graph_name(hprof->task, graph, buffer_text(name));
  return task_tick(hprof->task, 1 + name->size / 16);
}

// A few bytes of a file can name one more field of a class that has a long name.
static bool check_names(Hprof *hprof, uint64_t *spelled) {
  *spelled += hprof->name.size;
  return *spelled <= LIMIT_EXPANSION_BYTES ||
         task_fail(hprof->task,
                   "the names of classes and fields take more than the limit of 1 GiB");
}

bool hprof_name_all(Hprof *hprof) {
  JavaDump *dump = &hprof->dump;
  uint64_t spelled = 0;
  for (size_t i = 0; i < dump->classes.count; i++)
    if (!name_class(hprof, &dump->classes.items[i], &dump->graph.classes.items[i]) ||
        !check_names(hprof, &spelled))
      return false;
  for (uint32_t i = 0; i < dump->fields.count; i++)
    if (!name_field(hprof, i) || !check_names(hprof, &spelled)) return false;
  return inherit_kinds(hprof);
}
