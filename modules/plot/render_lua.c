/* sojourn.plot.native: SVG as PDF or PNG, drawn by librsvg on Cairo. They are loaded at the first use, so nothing else
 * needs them, and the build needs none of their headers. */
#include <dlfcn.h>
#include <math.h>
#include <pthread.h>
#include <string.h>

#include "core/memory.h"
#include "core/modules_lua.h"
#include "core/scope.h"

enum { CAIRO_FORMAT_RGB24 = 1, MOST_PIXELS_ACROSS = 32767 };

/* A pixel of SVG is 1/96 of an inch, and a point of PDF 1/72. */
static const double POINTS_IN_A_PIXEL = 0.75;

typedef struct {
    double x, y, width, height;
} Rectangle;

typedef int Writer(void *closure, const unsigned char *bytes, unsigned length);

#define EACH_FUNCTION(apply) \
    apply(void *, rsvg_handle_new_from_data, const char *, size_t, void *) \
        apply(int, rsvg_handle_get_intrinsic_size_in_pixels, void *, double *, double *) \
            apply(int, rsvg_handle_render_document, void *, void *, const Rectangle *, void *) \
                apply(void, g_object_unref, void *) apply(void *, cairo_image_surface_create, int, int, int) \
                    apply(void *, cairo_pdf_surface_create_for_stream, Writer *, void *, double, double) \
                        apply(int, cairo_surface_write_to_png_stream, void *, Writer *, void *) \
                            apply(void, cairo_surface_finish, void *) apply(int, cairo_surface_status, void *) \
                                apply(void, cairo_surface_destroy, void *) apply(void *, cairo_create, void *) \
                                    apply(void, cairo_set_source_rgb, void *, double, double, double) \
                                        apply(void, cairo_paint, void *) apply(void, cairo_destroy, void *)
#define DECLARE(result, name, ...) result (*name)(__VA_ARGS__); /* NOLINT(bugprone-macro-parentheses) */
#define FIND(result, name, ...) found = found && (library.name = dlsym(handle, #name));

static struct { EACH_FUNCTION(DECLARE) } library;
static bool is_loaded;

static void load_library(void) {
    void *handle = dlopen("librsvg-2.so.2", RTLD_NOW); /* which brings Cairo with it */
    bool found = handle != NULL;
    EACH_FUNCTION(FIND)
    is_loaded = found;
}

/* No error may jump through Cairo, so its output is gathered outside Lua. */
typedef struct {
    char *bytes;
    int64_t length, room;
} Output;

static void release_output(void *output) { memory_free(((Output *)output)->bytes); }

static int append(void *closure, const unsigned char *bytes, unsigned length) {
    enum { CAIRO_STATUS_WRITE_ERROR = 11 };
    Output *output = closure;
    if (output->length + length >= output->room) {
        char *grown = memory_grow(output->bytes, 2 * (output->length + length) + 1, 1);
        if (!grown)
            return CAIRO_STATUS_WRITE_ERROR;
        *output = (Output){grown, output->length, 2 * (output->length + length) + 1};
    }
    memcpy(output->bytes + output->length, bytes, length);
    output->length += length;
    return 0;
}

static bool draw(void *picture, const Rectangle *area, bool is_pdf, Output *output) {
    void *surface = is_pdf
                        ? library.cairo_pdf_surface_create_for_stream(append, output, area->width, area->height)
                        : library.cairo_image_surface_create(CAIRO_FORMAT_RGB24, (int)area->width, (int)area->height);
    void *context = library.cairo_create(surface);
    library.cairo_set_source_rgb(context, 1, 1, 1);
    library.cairo_paint(context);
    bool is_drawn = library.rsvg_handle_render_document(picture, context, area, NULL);
    library.cairo_destroy(context);
    is_drawn = is_drawn && (is_pdf || library.cairo_surface_write_to_png_stream(surface, append, output) == 0);
    library.cairo_surface_finish(surface);
    is_drawn = is_drawn && library.cairo_surface_status(surface) == 0;
    library.cairo_surface_destroy(surface);
    return is_drawn;
}

/* (SVG, "pdf" or "png", pixels of a PNG for one of the SVG) to the bytes of that file. */
static int render(lua_State *L) {
    size_t length = 0;
    const char *svg = check_bytes(L, 1, "the picture", &length);
    const bool is_pdf = check_choice(L, 2, "the format", (const char *const[]){"png", "pdf", NULL});
    const double scale = is_pdf ? POINTS_IN_A_PIXEL : check_number(L, 3, "the scale");
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_library);
    if (!is_loaded)
        raise_error(L, "PDF and PNG need librsvg 2.52 or later (Debian: librsvg2-2); SVG needs nothing");

    void *picture = scope_adopt(library.rsvg_handle_new_from_data(svg, length, NULL), library.g_object_unref);
    Rectangle area = {0};
    if (!picture || !library.rsvg_handle_get_intrinsic_size_in_pixels(picture, &area.width, &area.height))
        raise_error(L, "this is no SVG picture with a width and a height");
    area = (Rectangle){0, 0, ceil(area.width * scale), ceil(area.height * scale)};
    if (!(fmin(area.width, area.height) >= 1 && fmax(area.width, area.height) <= MOST_PIXELS_ACROSS))
        raise_error(L, "the picture would be %g by %g, and can be at most %d across", area.width, area.height,
                    MOST_PIXELS_ACROSS);
    Output *output = check_result(L, scope_adopt(scope_allocate_zeros(1, sizeof *output), release_output));
    if (!draw(picture, &area, is_pdf, output))
        raise_error(L, "librsvg could not draw the picture");
    lua_pushlstring(L, output->bytes, (size_t)output->length);
    return 1;
}

NATIVE_MODULE("sojourn.plot.native", .prefix = "plot.", .functions = BINDINGS(BIND(render)))
