// The charts stand one above the other and share their keys, so that a change in a function lines
// up with what it did to the total. Each has its own scale, which starts at zero.
#include "render/svg/trend.h"

#include <math.h>
#include <stdlib.h>

#include "render/label.h"
#include "render/picture.h"

#define STYLE                                                                                      \
  "svg.trend { max-width: 100%; height: auto; margin: 0 auto; display: block; }\n"                 \
  ".trend text { font: 11px Menlo, Consolas, \"DejaVu Sans Mono\", monospace; fill: #67635d; "     \
  "white-space: pre; }\n"                                                                          \
  ".trend .title { font: 600 16px system-ui, Helvetica, Arial, sans-serif; fill: #1d1b19; }\n"     \
  ".trend .name { font-weight: bold; fill: #1d1b19; }\n"                                           \
  ".trend .end { text-anchor: end; }\n"                                                            \
  ".trend .plot { fill: #f7f5f1; }\n"                                                              \
  ".trend .values { fill: none; stroke: #55514b; stroke-width: 1.2; stroke-linejoin: round; }\n"   \
  ".trend .change path { fill: none; stroke-width: 1.6; }\n"                                       \
  ".trend .change text { font-weight: bold; }\n"                                                   \
  ".trend .grew path { stroke: #c2410c; } .trend .grew text { fill: #c2410c; }\n"                  \
  ".trend .shrank path { stroke: #1d63a8; } .trend .shrank text { fill: #1d63a8; }\n"

enum { MOST_FUNCTIONS = 24, KEY_COLUMNS = 20 };
// In pixels.
enum {
  DEFAULT_WIDTH = 900,
  EDGE = 12,
  AXIS_WIDTH = 104,
  HEADING_HEIGHT = 58,
  NAME_HEIGHT = 34, // the name, and under it the labels of the changes
  PLOT_HEIGHT = 72,
  KEYS_HEIGHT = 24,
  CHART_HEIGHT = NAME_HEIGHT + PLOT_HEIGHT + KEYS_HEIGHT
};
#define LETTER_WIDTH 6.7

// What one chart shows: the total, or a function's self or cumulative value.
typedef struct {
  const Step *largest; // of its steps; for the total there may be none
  uint32_t track;
  bool is_self;
} Curve;

typedef struct {
  const Changes *changes;
  const RunHistory *history;
  Measure measure;
  Buffer *out;
  Buffer words;
  double *values;     // of the chart that is being drawn, by run
  double left, right; // of every plot
  double top, low, high;
} Sheet;

// ---- Words and places.

static void append_key(Buffer *out, const RunKey *key) {
  if (key->type == KEY_INTEGER) {
    buffer_append_integer(out, key->integer);
  } else if (key->type == KEY_REAL && fabs(key->real) < 1e12) {
    append_real(out, key->real, 6);
  } else if (key->type == KEY_REAL) {
    buffer_printf(out, "%.0f", key->real); // which has no point for a locale to change
  } else if (key->type == KEY_TEXT) {
    buffer_append(out, key->bytes);
  } else if (key->type == KEY_BLOB) {
    buffer_append_hex(out, key->bytes.size < KEY_COLUMNS ? key->bytes
                                                         : text_head(key->bytes, KEY_COLUMNS));
  } else {
    buffer_append(out, TEXT("NULL"));
  }
}

static double x_of(const Sheet *sheet, double run) {
  return sheet->left + (sheet->right - sheet->left) * (run + 0.5) / (double)sheet->history->count;
}

static double y_of(const Sheet *sheet, double value) {
  return sheet->top + PLOT_HEIGHT * (sheet->high - value) / (sheet->high - sheet->low);
}

static void put_point(Sheet *sheet, char command, double x, double y) {
  buffer_append_char(sheet->out, command);
  append_real(sheet->out, x, 1);
  buffer_append_char(sheet->out, ' ');
  append_real(sheet->out, y, 1);
}

static size_t columns_in(double width) { return (size_t)fmax(1, width / LETTER_WIDTH); }

static void open_text(Sheet *sheet, const char *class, double x, double y) {
  buffer_printf(sheet->out, "<text class=\"%s\" x=\"%lld\" y=\"%lld\">", class, llround(x),
                llround(y));
}

// Uses the sheet's words up.
static void put_words(Sheet *sheet, const char *class, double x, double y, size_t columns) {
  open_text(sheet, class, x, y);
  append_fitted(sheet->out, buffer_text(&sheet->words), columns, FOR_XML);
  buffer_append(sheet->out, TEXT("</text>\n"));
  sheet->words.size = 0;
}

// ---- One chart.

// Runs that share a pixel are drawn as their lowest and highest, so that no odd one is lost.
static void draw_values(Sheet *sheet) {
  size_t count = sheet->history->count;
  size_t each = count / (size_t)(sheet->right - sheet->left) + 1;
  buffer_append(sheet->out, TEXT("<path class=\"values\" d=\""));
  for (size_t run = 0; run < count; run += each) {
    double low = sheet->values[run], high = low, x = x_of(sheet, (double)run);
    for (size_t i = run; i < run + each && i < count; i++) {
      low = fmin(low, sheet->values[i]);
      high = fmax(high, sheet->values[i]);
    }
    put_point(sheet, run ? 'L' : 'M', count > 1 ? x : x - 4, y_of(sheet, low));
    if (high > low || count == 1) put_point(sheet, 'L', x, y_of(sheet, high));
  }
  buffer_append(sheet->out, TEXT("\"/>\n"));
}

static void describe_step(Sheet *sheet, const Step *step) {
  Buffer *words = &sheet->words;
  if (!sign_of(step->before) || !sign_of(step->after)) {
    buffer_append_string(words, sign_of(step->before) ? "gone" : "new");
  } else {
    if (step->after > step->before) buffer_append_char(words, '+');
    append_percentage(words, 100 * (step->after - step->before) / fabs(step->before), 0);
  }
  buffer_append(words, TEXT(" at "));
  append_key(words, &history_run(sheet->history, step->run)->key);
}

// Draws the two levels and the line between them. A label that would run into the one before is
// left to the tooltip. Returns where the labels so far end.
static double draw_step(Sheet *sheet, const Step *step, double labels_end) {
  Buffer *out = sheet->out, *words = &sheet->words;
  double x = x_of(sheet, step->run - 0.5);
  describe_step(sheet, step);
  size_t label_size = words->size;
  buffer_append(words, TEXT(": "));
  append_quantity(words, &sheet->measure, step->before);
  buffer_append(words, TEXT(" → "));
  append_quantity(words, &sheet->measure, step->after);
  buffer_printf(out, "<g class=\"change %s\"><title>",
                step->after > step->before ? "grew" : "shrank");
  append_escaped(out, buffer_text(words), FOR_XML);
  buffer_append(out, TEXT("</title><path d=\""));
  put_point(sheet, 'M', x_of(sheet, step->start), y_of(sheet, step->before));
  put_point(sheet, 'L', x, y_of(sheet, step->before));
  put_point(sheet, 'M', x, sheet->top - 2);
  put_point(sheet, 'L', x, sheet->top + PLOT_HEIGHT);
  put_point(sheet, 'M', x, y_of(sheet, step->after));
  put_point(sheet, 'L', x_of(sheet, step->end - 1), y_of(sheet, step->after));
  buffer_append(out, TEXT("\"/>"));
  words->size = label_size;
  size_t most = KEY_COLUMNS + 12, columns = count_columns(buffer_text(words), most);
  double width = (double)(columns < most ? columns : most) * LETTER_WIDTH;
  double start = fmax(EDGE, fmin(x - width / 2, sheet->right - width));
  if (start > labels_end) {
    put_words(sheet, "label", start, sheet->top - 5, most);
    labels_end = start + width + LETTER_WIDTH;
  }
  words->size = 0;
  buffer_append(out, TEXT("</g>\n"));
  return labels_end;
}

static void draw_axes(Sheet *sheet) {
  const RunHistory *history = sheet->history;
  append_quantity(&sheet->words, &sheet->measure, sheet->high);
  put_words(sheet, "end", sheet->left - 6, sheet->top + 9, columns_in(sheet->left - 6));
  if (sheet->low < 0)
    append_quantity(&sheet->words, &sheet->measure, sheet->low);
  else
    buffer_append_char(&sheet->words, '0');
  put_words(sheet, "end", sheet->left - 6, sheet->top + PLOT_HEIGHT, columns_in(sheet->left - 6));
  size_t columns = columns_in((sheet->right - sheet->left) / 2 - LETTER_WIDTH);
  append_key(&sheet->words, &history_run(history, 0)->key);
  put_words(sheet, "key", sheet->left, sheet->top + PLOT_HEIGHT + 13, columns);
  append_key(&sheet->words, &history_run(history, history->count - 1)->key);
  put_words(sheet, "key end", sheet->right, sheet->top + PLOT_HEIGHT + 13, columns);
}

static bool is_about(const Step *step, Curve curve) {
  return step->track == curve.track && step->is_self == curve.is_self;
}

static void draw_chart(Sheet *sheet, Curve curve, double top) {
  const RunHistory *history = sheet->history;
  Buffer *out = sheet->out;
  if (curve.track == NONE)
    memcpy(sheet->values, history->total, history->count * sizeof(double));
  else
    track_values(&history->tracks.items[curve.track], curve.is_self, 0, history->count,
                 sheet->values);
  sheet->top = top + NAME_HEIGHT;
  sheet->low = sheet->high = 0;
  for (size_t run = 0; run < history->count; run++) {
    sheet->low = fmin(sheet->low, sheet->values[run]);
    sheet->high = fmax(sheet->high, sheet->values[run]);
  }
  if (sheet->high <= sheet->low) sheet->high = 1;

  buffer_append(out, TEXT("<g class=\"chart\">\n"));
  open_text(sheet, "heading", EDGE, top + 12);
  buffer_append(out, TEXT("<tspan class=\"name\">"));
  append_fitted_name(out, step_name(history, &(Step){.track = curve.track}),
                     columns_in(sheet->right - EDGE - 12 * LETTER_WIDTH), FOR_XML);
  buffer_printf(out, "</tspan>%s</text>\n",
                curve.track == NONE ? ""
                : curve.is_self     ? "  self"
                                    : "  cumulative");
  buffer_printf(out, "<rect class=\"plot\" x=\"%lld\" y=\"%lld\" width=\"%lld\" height=\"%d\"/>\n",
                llround(sheet->left), llround(sheet->top), llround(sheet->right - sheet->left),
                PLOT_HEIGHT);
  draw_axes(sheet);
  draw_values(sheet);
  const Steps *steps = &sheet->changes->steps;
  double labels_end = 0;
  for (size_t i = 0; i < steps->count && task_tick(out->task, 1); i++)
    if (is_about(&steps->items[i], curve))
      labels_end = draw_step(sheet, &steps->items[i], labels_end);
  buffer_append(out, TEXT("</g>\n"));
}

// ---- The page.

typedef VECTOR(Curve) Curves;

static double step_share(const Step *step) {
  return fabs(step->after - step->before) / fmax(step->size_before, 1e-300);
}

static int compare_curves(const void *a, const void *b) {
  const Step *left = ((const Curve *)a)->largest, *right = ((const Curve *)b)->largest;
  int order = sign_of(step_share(right) - step_share(left));
  return order ? order : (left > right) - (left < right);
}

// The functions that changed, by their largest change.
static bool list_curves(Task *task, const Changes *changes, Curves *curves) {
  uint32_t *place = memory_nones(task, 2 * changes->history.tracks.count);
  for (size_t i = 0; i < changes->steps.count && task_tick(task, 1); i++) {
    const Step *step = &changes->steps.items[i];
    if (step->track == NONE) continue;
    uint32_t *at = &place[2 * (size_t)step->track + step->is_self];
    if (*at == NONE) {
      *at = (uint32_t)curves->count;
      (void)VECTOR_PUSH(task, curves, (Curve){step, step->track, step->is_self});
    } else if (step_share(step) > step_share(curves->items[*at].largest)) {
      curves->items[*at].largest = step;
    }
  }
  memory_free(place);
  if (curves->count) qsort(curves->items, curves->count, sizeof(Curve), compare_curves);
  return task_ok(task);
}

static void put_summary(Sheet *sheet, size_t curve_count) {
  const RunHistory *history = sheet->history;
  Buffer *words = &sheet->words;
  buffer_append(words, sheet->measure.name);
  buffer_append(words, TEXT(" in "));
  append_count(words, (int64_t)history->count, "run");
  if (!changes_can_show(sheet->changes))
    buffer_append(words, TEXT("; too few runs or keys to find changes"));
  else if (!curve_count)
    buffer_append(words, TEXT("; no function has a lasting change"));
  else if (curve_count > MOST_FUNCTIONS)
    buffer_printf(words, "; the %d largest of %zu that changed", MOST_FUNCTIONS, curve_count);
  if (history->count < history->runs->all.count) {
    buffer_append(words, TEXT("; "));
    append_count(words, (int64_t)(history->runs->all.count - history->count), "empty run");
    buffer_append(words, TEXT(" left out"));
  }
  if (history->runs->is_estimated) buffer_append(words, TEXT("; estimated stacks"));
  put_words(sheet, "summary", EDGE, 46, columns_in(sheet->right - EDGE));
}

bool render_trend(const Changes *changes, const char *title, int64_t width, Buffer *out) {
  Task *task = out->task;
  const RunHistory *history = &changes->history;
  if (!check_pixel_width(task, width)) return false;
  if (!width) width = DEFAULT_WIDTH;
  Sheet sheet = {changes,
                 history,
                 measure_of(history->runs->metric, history->runs->unit),
                 out,
                 .words = {.task = task},
                 .values = NEW_UNSET(task, double, history->count),
                 .left = EDGE + AXIS_WIDTH,
                 .right = (double)width - EDGE};
  Curves curves = {0};
  if (sheet.values && list_curves(task, changes, &curves)) {
    size_t shown = curves.count < MOST_FUNCTIONS ? curves.count : MOST_FUNCTIONS;
    size_t height = HEADING_HEIGHT + (shown + 1) * CHART_HEIGHT;
    Text heading = title ? text_of(title) : TEXT("Trend");
    buffer_printf(out,
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"trend\" width=\"%lld\" "
                  "height=\"%zu\" viewBox=\"0 0 %lld %zu\">\n<title>",
                  (long long)width, height, (long long)width, height);
    append_escaped(out, heading, FOR_XML);
    buffer_append(out, TEXT("</title>\n<style>\n" STYLE "</style>\n"
                            "<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n"));
    buffer_append(&sheet.words, heading);
    put_words(&sheet, "title", EDGE, 27, (size_t)(sheet.right - EDGE) / 9);
    put_summary(&sheet, curves.count);
    for (size_t i = 0; i <= shown && task_tick(task, history->count); i++)
      draw_chart(&sheet, i ? curves.items[i - 1] : (Curve){.track = NONE},
                 (double)(HEADING_HEIGHT + i * CHART_HEIGHT));
    buffer_append(out, TEXT("</svg>\n"));
  }
  VECTOR_FREE(&curves);
  memory_free(sheet.values);
  buffer_free(&sheet.words);
  return task_ok(task);
}
