#include "render/svg/box_elements.h"

#include "render/escape.h"

enum { LEAST_LABEL_COLUMNS = 3 };
// In pixels.
enum { LABEL_PADDING = 4, LABEL_BASELINE = 12, LEAST_OUTLINED = 4, LEAST_GAPPED = 3 };

static const char *const OPENING_TAGS[] = {[MARK_NONE] = "<g>",
                                           [MARK_PIVOT] = "<g class=\"pivot\">",
                                           [MARK_NEGATIVE] = "<g class=\"negative\">",
                                           [MARK_GONE] = "<g class=\"gone\">",
                                           [MARK_NEW] = "<g class=\"new\">"};

static void append_pixels(Buffer *out, Text before, double value) {
  buffer_append(out, before);
  append_real(out, value, 2);
}

static void append_hover_line(Buffer *out, Text heading, Text text) {
  if (!text.size) return;
  buffer_append(out, heading);
  append_escaped(out, text, FOR_XML);
}

static void draw_rectangle(Buffer *out, double x, double y, double width, Color color) {
  append_pixels(out, TEXT("<rect x=\""), x);
  append_pixels(out, TEXT("\" y=\""), y);
  append_pixels(out, TEXT("\" width=\""), width >= LEAST_GAPPED ? width - 1 : width);
  append_pixels(out, TEXT("\" height=\""), ROW_HEIGHT - 1);
  buffer_append(out, TEXT("\" fill=\""));
  append_color(out, color);
  buffer_append(out, TEXT("\"/>"));
}

static void draw_box(const Boxes *boxes, const Box *box, int64_t origin, Buffer *out) {
  double x = MARGIN + box->x * boxes->pixels, width = box->width * boxes->pixels;
  double y = (double)(origin + (int64_t)box->row * ROW_HEIGHT);
  const BoxFunction *function = &boxes->functions.items[box->function];
  const Pool *texts = &boxes->texts;
  Text label = pool_text(texts, function->label);
  buffer_append_string(out, OPENING_TAGS[width >= LEAST_OUTLINED ? box->mark : MARK_NONE]);
  buffer_append(out, TEXT("<title>"));
  append_escaped(out, label, FOR_XML);
  append_hover_line(out, TEXT("\n"), text_file_name(pool_text(texts, function->library)));
  append_hover_line(out, TEXT("\ntotal "), pool_text(texts, box->total));
  append_hover_line(out, TEXT("\nself "), pool_text(texts, box->self));
  buffer_append(out, TEXT("</title>"));
  draw_rectangle(out, x, y, width, box->color);
  double columns = (width - 2 * LABEL_PADDING) / COLUMN_WIDTH;
  if (columns >= LEAST_LABEL_COLUMNS) {
    append_pixels(out, TEXT("<text x=\""), x + LABEL_PADDING);
    append_pixels(out, TEXT("\" y=\""), y + LABEL_BASELINE);
    buffer_append(out, TEXT("\">"));
    append_fitted_name(out, label, (size_t)columns, FOR_XML);
    buffer_append(out, TEXT("</text>"));
  }
  buffer_append(out, TEXT("</g>\n"));
}

// Without it, the gap would pass for the box's own weight.
static void draw_rest(const Boxes *boxes, const Box *box, int64_t origin, Buffer *out) {
  double width = box_rest_pixels(boxes, box);
  if (width == 0) return;
  buffer_append(out, TEXT("<g class=\"rest\">"));
  draw_rectangle(out, MARGIN + (box->x + box->drawn_width) * boxes->pixels,
                 (double)(origin + (int64_t)box_rest_row(boxes, box) * ROW_HEIGHT), width,
                 REST_COLOR);
  buffer_append(out, TEXT("</g>\n"));
}

size_t boxes_draw(const Boxes *boxes, int64_t y, Buffer *out) {
  size_t end = out->size + boxes->drawing_room;
  for (size_t i = 0; i < boxes->drawn_count && task_tick(out->task, 16); i++) {
    if (!box_is_in_reach(boxes, &boxes->boxes.items[i])) continue;
    if (i || !boxes_hide_root(boxes)) draw_box(boxes, &boxes->boxes.items[i], y, out);
    draw_rest(boxes, &boxes->boxes.items[i], y, out);
    // A few less, as boxes that lose their children gain a pale one.
    if (out->size > end) return i - i / 32;
  }
  return boxes->drawn_count;
}
