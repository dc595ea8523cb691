// The frames of an SVG: as elements, and in finer detail as data for the script to zoom into.
#pragma once

#include "render/palette.h"
#include "render/picture.h"

// In pixels.
enum { MARGIN = 12, ROW_HEIGHT = 18, LABEL_PADDING = 4, LEAST_LABEL_COLUMNS = 3 };
#define COLUMN_WIDTH 6.65 // of viewer.css's fixed-width font
#define THINNEST_DRAWN 0.5
#define THINNEST_KEPT 0.02 // for zooming, at the default width

typedef struct {
  uint32_t node;   // of the view; NONE for the box that stands for everything
  uint32_t parent; // a box; NONE for the first
  int32_t row;     // counted down the page, from the roots' row
  double x, width; // as shares of the picture's width
  // Of its children: all of them, and those drawn. A pale box stands for the difference.
  double children_width, drawn_width;
} Box;

typedef struct {
  const Picture *picture;
  unsigned palette; // a position in the list of names that suits the picture
  double pixels;    // of the picture's width
  bool is_icicle;
  size_t room; // bytes for elements and data; the last box may go beyond

  // Widest first, so parents come before children. The first box is hidden in a pivot view.
  VECTOR(Box) boxes;
  size_t drawn_count; // the first boxes are drawn without the script
  int32_t top_row, bottom_row;
  unsigned codes_drawn; // a bit for each Code
  bool has_negative;
  size_t left_out; // nodes that are not drawn

  Pool known_texts;
  Buffer texts, data; // the items of two JSON arrays
  Buffer scratch;
} Boxes;

// Picks the boxes that fit the file. The caller sets the first five fields, and calls boxes_free
// whatever happens.
bool boxes_choose(Boxes *boxes);
// `y` is where row 0 starts.
void boxes_draw(Boxes *boxes, int64_t y, Buffer *out);
// Appends members of a JSON object.
void boxes_append_data(const Boxes *boxes, Buffer *out);
void boxes_free(Boxes *boxes);
