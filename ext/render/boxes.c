#include "render/boxes.h"

#include "render/escape.h"

enum { DRAWN_PERCENT = 60 }; // of the room; the data gets the rest
enum { LEAST_OUTLINED_PIXELS = 4, LEAST_GAPPED_PIXELS = 3, LABEL_BASELINE = 12 };
#define WIDTH_STEPS 1e10

static const Function EVERYTHING = {.name = {"all", 3}, .line = NO_NUMBER};

typedef struct {
  Color color;
  const char *mark; // a class of viewer.css, or ""
} Look;

static bool is_pivot(const Boxes *boxes) {
  return boxes->picture->scene->query->view.kind == VIEW_PIVOT;
}

static Function function_of(const Boxes *boxes, const Box *box) {
  const Picture *picture = boxes->picture;
  return box->node == NONE ? EVERYTHING : picture_function(picture, picture->view.frame[box->node]);
}

static NodeValues values_of(const Boxes *boxes, const Box *box, size_t side) {
  return box->node == NONE ? (NodeValues){0, boxes->picture->total[side]}
                           : picture_values(boxes->picture, box->node, side);
}

static Trend trend_of(const Boxes *boxes, const Box *box) {
  const Picture *picture = boxes->picture;
  DiffStatus status =
      box->node == NONE ? DIFF_BOTH : diff_view_values(&picture->view, box->node).status;
  if (status != DIFF_BOTH) return status == DIFF_NEW ? TREND_NEW : TREND_GONE;
  Change change = {values_of(boxes, box, SIDE_BASE).total,
                   values_of(boxes, box, SIDE_TARGET).total};
  return trend_of_change(change_base(picture->scene->diff, change),
                         change_delta(picture->scene->diff, change));
}

static Look look_of(const Boxes *boxes, const Box *box) {
  const Picture *picture = boxes->picture;
  int64_t first = values_of(boxes, box, 0).total;
  const char *mark = is_pivot(boxes) && box->row == 0 ? "pivot" : "";
  if (picture->scene->diff) {
    Trend trend = trend_of(boxes, box);
    if (trend == TREND_GONE || trend == TREND_NEW) mark = trend == TREND_NEW ? "new" : "gone";
    return (Look){trend_color(boxes->palette, trend), mark};
  }
  if (box->node == NONE) return (Look){NEUTRAL_COLOR, mark};
  if (first < 0) return (Look){NEGATIVE_COLOR, "negative"};
  return (Look){function_color((Palette)boxes->palette, function_of(boxes, box)), mark};
}

// ---- Words. Each replaces what the scratch buffer holds, and is not yet escaped.

static Text label_of(Boxes *boxes, const Box *box) {
  Function function = function_of(boxes, box);
  boxes->scratch.size = 0;
  append_function_label(&boxes->scratch, &function,
                        boxes->picture->scene->query->shape.granularity);
  return buffer_text(&boxes->scratch);
}

static Text source_of(Boxes *boxes, const Box *box) {
  Function function = function_of(boxes, box);
  boxes->scratch.size = 0;
  buffer_append(&boxes->scratch, function.source_file);
  if (function.line != NO_NUMBER) {
    buffer_append_string(&boxes->scratch, function.source_file.size ? ":" : "line ");
    buffer_append_integer(&boxes->scratch, function.line);
  }
  return buffer_text(&boxes->scratch);
}

static void append_change(Buffer *out, const Picture *picture, Change change, Trend trend) {
  double delta = change_delta(picture->scene->diff, change);
  if (delta == 0) {
    buffer_append(out, TEXT("no change"));
    return;
  }
  if (delta > 0) buffer_append_char(out, '+');
  append_quantity(out, &picture->measure, delta);
  if (trend == TREND_GONE || trend == TREND_NEW) {
    buffer_printf(out, ", %s", TREND_NAMES[trend]);
  } else if (change.base) {
    double percentage = 100 * delta / fabs(change_base(picture->scene->diff, change));
    buffer_append_string(out, percentage >= 0.05 ? ", +" : ", ");
    append_percentage(out, percentage, 1);
  }
}

// "12 ms (3.50%)", or "12 ms → 15 ms (+3 ms, +25.0%)".
static Text amounts_of(Boxes *boxes, const Box *box, bool is_self) {
  const Picture *picture = boxes->picture;
  Buffer *out = &boxes->scratch;
  out->size = 0;
  int64_t values[SIDE_COUNT] = {0};
  for (size_t side = 0; side < picture->side_count; side++) {
    NodeValues both = values_of(boxes, box, side);
    values[side] = is_self ? both.self : both.total;
    if (side) buffer_append(out, TEXT(" → "));
    picture_append_amount(out, picture, side, values[side]);
  }
  if (!values[SIDE_BASE] && !values[SIDE_TARGET]) return TEXT("0");
  buffer_append(out, TEXT(" ("));
  if (picture->scene->diff)
    append_change(out, picture, (Change){values[SIDE_BASE], values[SIDE_TARGET]},
                  trend_of(boxes, box));
  else
    append_percentage(out, picture_percentage(picture, 0, values[0]), 2);
  buffer_append_char(out, ')');
  return buffer_text(out);
}

// ---- Elements. viewer.js draws the same ones.

static void append_pixels(Buffer *out, const char *before, double value) {
  buffer_append_string(out, before);
  append_real(out, value, 2);
}

static void append_hover_line(Buffer *out, const char *heading, Text text) {
  if (!text.size) return;
  buffer_append_string(out, heading);
  append_escaped(out, text, FOR_XML);
}

static void draw_rectangle(Buffer *out, double x, double y, double width, Color color) {
  append_pixels(out, "<rect x=\"", x);
  append_pixels(out, "\" y=\"", y);
  append_pixels(out, "\" width=\"", width >= LEAST_GAPPED_PIXELS ? width - 1 : width);
  append_pixels(out, "\" height=\"", ROW_HEIGHT - 1);
  buffer_append(out, TEXT("\" fill=\""));
  append_color(out, color);
  buffer_append(out, TEXT("\"/>"));
}

static void draw_box(Boxes *boxes, const Box *box, int64_t origin, Buffer *out) {
  double x = MARGIN + box->x * boxes->pixels, width = box->width * boxes->pixels;
  double y = (double)(origin + (int64_t)box->row * ROW_HEIGHT);
  Look look = look_of(boxes, box);
  if (*look.mark && width >= LEAST_OUTLINED_PIXELS)
    buffer_printf(out, "<g class=\"%s\"><title>", look.mark);
  else
    buffer_append(out, TEXT("<g><title>"));
  append_escaped(out, label_of(boxes, box), FOR_XML);
  append_hover_line(out, "\n", text_file_name(function_of(boxes, box).map_name));
  append_hover_line(out, "\ntotal ", amounts_of(boxes, box, false));
  append_hover_line(out, "\nself ", amounts_of(boxes, box, true));
  buffer_append(out, TEXT("</title>"));
  draw_rectangle(out, x, y, width, look.color);
  double columns = (width - 2 * LABEL_PADDING) / COLUMN_WIDTH;
  if (columns >= LEAST_LABEL_COLUMNS) {
    append_pixels(out, "<text x=\"", x + LABEL_PADDING);
    append_pixels(out, "\" y=\"", y + LABEL_BASELINE);
    buffer_append(out, TEXT("\">"));
    append_fitted_name(out, label_of(boxes, box), (size_t)columns, FOR_XML);
    buffer_append(out, TEXT("</text>"));
  }
  buffer_append(out, TEXT("</g>\n"));
}

static int32_t row_of_children(const Boxes *boxes, const Box *box) {
  return box->row + (boxes->is_icicle ? 1 : -1);
}

// The width of what a box calls and is not drawn, or 0 if that is too little to show.
static double rest_pixels(const Boxes *boxes, const Box *box) {
  double pixels = (box->children_width - box->drawn_width) * boxes->pixels;
  return pixels >= LEAST_GAPPED_PIXELS ? pixels : 0;
}

// Without it, the gap would pass for the box's own weight.
static void draw_rest(const Boxes *boxes, const Box *box, int64_t origin, Buffer *out) {
  double width = rest_pixels(boxes, box);
  if (width == 0) return;
  int32_t row = box->node == NONE && is_pivot(boxes) ? 0 : row_of_children(boxes, box);
  buffer_append(out, TEXT("<g class=\"rest\">"));
  draw_rectangle(out, MARGIN + (box->x + box->drawn_width) * boxes->pixels,
                 (double)(origin + (int64_t)row * ROW_HEIGHT), width, REST_COLOR);
  buffer_append(out, TEXT("</g>\n"));
}

void boxes_draw(Boxes *boxes, int64_t y, Buffer *out) {
  for (size_t i = 0; i < boxes->drawn_count && task_tick(out->task, 16); i++) {
    if (i || !is_pivot(boxes)) draw_box(boxes, &boxes->boxes.items[i], y, out);
    draw_rest(boxes, &boxes->boxes.items[i], y, out);
  }
}

// ---- Data.

// Appends the text's position in the list of texts, where 0 is the empty one.
static void record_text(Boxes *boxes, Text text) {
  size_t known = boxes->known_texts.entries.count;
  StringId id = text.size ? pool_intern(boxes->texts.task, &boxes->known_texts, text) : NO_STRING;
  if (id > known) {
    buffer_append(&boxes->texts, TEXT(",\""));
    append_escaped(&boxes->texts, text, FOR_JSON);
    buffer_append_char(&boxes->texts, '"');
  }
  buffer_append_char(&boxes->data, ',');
  buffer_append_integer(&boxes->data, id);
}

static void record_box(Boxes *boxes, const Box *box) {
  Buffer *data = &boxes->data;
  if (data->size) buffer_append_char(data, ',');
  buffer_append_integer(data, box->parent == NONE ? -1 : (int64_t)box->parent);
  buffer_append_char(data, ',');
  buffer_append_integer(data, box->row);
  buffer_append_char(data, ',');
  append_real(data, box->width * WIDTH_STEPS, 0);
  buffer_append_char(data, ',');
  append_real(data, box->children_width * WIDTH_STEPS, 0);
  record_text(boxes, function_of(boxes, box).name);
  record_text(boxes, label_of(boxes, box));
  record_text(boxes, function_of(boxes, box).map_name);
  record_text(boxes, source_of(boxes, box));
  record_text(boxes, amounts_of(boxes, box, false));
  record_text(boxes, amounts_of(boxes, box, true));
  Look look = look_of(boxes, box);
  boxes->scratch.size = 0;
  append_color(&boxes->scratch, look.color);
  record_text(boxes, buffer_text(&boxes->scratch));
  record_text(boxes, text_of(look.mark));
}

void boxes_append_data(const Boxes *boxes, Buffer *out) {
  buffer_printf(out, "\"drawnCount\":%zu,\"hidesRoot\":%d,\"step\":%d,\"texts\":[\"\"",
                boxes->drawn_count, is_pivot(boxes), boxes->is_icicle ? 1 : -1);
  buffer_append(out, buffer_text(&boxes->texts));
  buffer_append(out, TEXT("],\"boxes\":["));
  buffer_append(out, buffer_text(&boxes->data));
  buffer_append_char(out, ']');
}

// ---- Choosing.

// A pivot view has each of its roots twice. Here both halves grow from the downward one.
static Box place(const Boxes *boxes, uint32_t node, const uint32_t *box_of_node,
                 const uint32_t *root_of_frame) {
  const View *view = &boxes->picture->view;
  double whole = boxes->picture->width;
  int32_t depth = view->depth[node];
  int32_t level = !is_pivot(boxes) ? (depth < 0 ? -depth : depth) : depth + (depth < 0 ? 1 : -1);
  Box box = {.node = node,
             .row = boxes->is_icicle ? level : -level,
             .x = amount_as_real(view->x_start, node) / whole,
             .width = amount_as_real(view->width, node) / whole,
             .children_width = picture_children_width(boxes->picture, node) / whole};
  uint32_t parent = view->parent[node];
  if (parent == NONE) return box;
  bool joins_halves = is_pivot(boxes) && depth == -2;
  box.parent = box_of_node[joins_halves ? root_of_frame[view->frame[parent]] : parent];
  box.x += boxes->boxes.items[box.parent].x - amount_as_real(view->x_start, parent) / whole;
  return box;
}

// False once the data is full.
static bool keep(Boxes *boxes, Box box) {
  if (!VECTOR_PUSH(boxes->data.task, &boxes->boxes, box)) return false;
  record_box(boxes, &box);
  return boxes->data.size + boxes->texts.size < boxes->room / 100 * (100 - DRAWN_PERCENT) &&
         task_tick(boxes->data.task, 16);
}

// Gives the number of the view's nodes that repeat a root, and so are not missed.
static size_t keep_widest(Boxes *boxes) {
  Task *task = boxes->picture->task;
  const View *view = &boxes->picture->view;
  uint32_t *order = picture_widest_first(boxes->picture);
  uint32_t *box_of_node = memory_nones(task, view->count);
  uint32_t *root_of_frame = memory_nones(task, boxes->picture->forest.frame_count);
  size_t repeats = 0;
  if (task_ok(task) && keep(boxes, (Box){NONE, NONE, .width = 1, .children_width = 1})) {
    for (uint32_t node = 0; node < view->count && view->parent[node] == NONE; node++) {
      uint32_t *root = &root_of_frame[view->frame[node]];
      repeats += *root != NONE;
      if (*root == NONE || view->depth[node] > 0) *root = node;
    }
    for (size_t i = 0; i < view->count; i++) {
      // Rounding may put either of a pivot's two roots first.
      bool is_root = view->parent[order[i]] == NONE;
      uint32_t node = is_root ? root_of_frame[view->frame[order[i]]] : order[i];
      if (box_of_node[node] != NONE) continue;
      Box box = place(boxes, node, box_of_node, root_of_frame);
      box_of_node[node] = (uint32_t)boxes->boxes.count;
      if (!keep(boxes, box)) break;
    }
  }
  memory_free(order);
  memory_free(box_of_node);
  memory_free(root_of_frame);
  return repeats;
}

static void reach_row(Boxes *boxes, int32_t row) {
  if (row < boxes->top_row) boxes->top_row = row;
  if (row > boxes->bottom_row) boxes->bottom_row = row;
}

// Draws each box on trial, further down than any can be, to learn its greatest size.
static void count_drawn(Boxes *boxes) {
  Buffer trial = {.task = boxes->picture->task};
  double thinnest = boxes->picture->scene->has_min_pct ? 0 : THINNEST_DRAWN / boxes->pixels;
  for (size_t size = 0; boxes->drawn_count < boxes->boxes.count; boxes->drawn_count++) {
    const Box *box = &boxes->boxes.items[boxes->drawn_count];
    trial.size = 0;
    draw_box(boxes, box, 2000000, &trial);
    draw_rest(boxes, box, 2000000, &trial);
    size += trial.size;
    if (box->width < thinnest || size > boxes->room / 100 * DRAWN_PERCENT ||
        !task_tick(trial.task, 16))
      break;
    reach_row(boxes, box->row);
    if (box->node == NONE) continue;
    bool is_caller = is_pivot(boxes) && boxes->picture->view.depth[box->node] < 0;
    if (!is_caller) boxes->boxes.items[box->parent].drawn_width += box->width;
    if (values_of(boxes, box, 0).total < 0)
      boxes->has_negative = true;
    else
      boxes->codes_drawn |= 1U << code_of(function_of(boxes, box));
  }
  buffer_free(&trial);
  for (const Box *box = boxes->boxes.items; box < boxes->boxes.items + boxes->drawn_count; box++)
    if (rest_pixels(boxes, box) > 0) reach_row(boxes, row_of_children(boxes, box));
}

bool boxes_choose(Boxes *boxes) {
  const Picture *picture = boxes->picture;
  boxes->texts = boxes->data = boxes->scratch = (Buffer){.task = picture->task};
  if (picture->width == 0) return true;
  size_t repeats = keep_widest(boxes);
  if (task_ok(picture->task)) count_drawn(boxes);
  boxes->left_out = picture->view.pruned + picture->view.count + 1 - repeats - boxes->drawn_count;
  return task_ok(picture->task);
}

void boxes_free(Boxes *boxes) {
  VECTOR_FREE(&boxes->boxes);
  pool_free(&boxes->known_texts);
  buffer_free(&boxes->texts);
  buffer_free(&boxes->data);
  buffer_free(&boxes->scratch);
}
