#include "envs/library.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "core/failure.h"
#include "random/stream.h"

_Static_assert(sizeof(SojournStream) == sizeof(Stream), "a change to Stream needs a new SOJOURN_ENV_VERSION");

static double uniform(SojournStream *stream) { return stream_uniform((Stream *)stream); }
static double normal(SojournStream *stream) { return stream_normal((Stream *)stream); }
static double exponential(SojournStream *stream) { return stream_exponential((Stream *)stream); }

static int64_t integer(SojournStream *stream, int64_t count) {
    return count < 1 ? 0 : 1 + (int64_t)stream_below((Stream *)stream, (uint64_t)count);
}

static int64_t poisson(SojournStream *stream, double mean) {
    return mean >= 0 && mean <= 1e12 ? stream_poisson((Stream *)stream, mean) : -1;
}

__attribute__((format(printf, 1, 2))) static const char *message(const char *format, ...) {
    static _Thread_local char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return text;
}

static const SojournHost host = {uniform, normal, exponential, integer, poisson, message};
const SojournHost *sojourn_host = &host;

/* Each entry starts with its name. */
int count_named(const void *entries, size_t list_size, size_t entry_size) {
    size_t offset = 0;
    while (offset < list_size && *(const char *const *)((const char *)entries + offset))
        offset += entry_size;
    return (int)(offset / entry_size);
}

/* dlopen maps segments without looking at the file's length, so half a copy would end the process with SIGBUS. Every
 * other fault is left for it to name. */
static bool is_cut_short(const char *path) {
    FILE *file = fopen(path, "rb");
    if (!file)
        return false;
    struct stat status;
    ElfW(Ehdr) header;
    ElfW(Phdr) segment;
    bool cut = false;
    if (fstat(fileno(file), &status) == 0 && fread(&header, sizeof header, 1, file) == 1 &&
        memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_phentsize == sizeof segment &&
        fseek(file, (long)header.e_phoff, SEEK_SET) == 0)
        for (int i = 0; i < header.e_phnum && !cut; i++)
            cut = fread(&segment, sizeof segment, 1, file) != 1 ||
                  segment.p_offset + segment.p_filesz > (uint64_t)status.st_size;
    fclose(file);
    return cut;
}

/* A member that no field covers would be missing from checkpoints. */
static bool check_fields(const SojournEnv *env, const char *path) {
    size_t covered = 0;
    for (const SojournField *field = env->fields; field < env->fields + COUNT_NAMED(env->fields); field++) {
        if (field->offset != covered)
            return fail("%s: fields must list every member of the state in order, but %s starts at byte %zu, not %zu",
                        path, field->name, field->offset, covered);
        if (!field->size || field->size % sizeof(uint64_t) || (unsigned)field->kind > SOJOURN_STREAM ||
            (field->kind == SOJOURN_STREAM && field->size != sizeof(Stream)))
            return fail("%s: declare the field %s with SOJOURN_FIELD", path, field->name);
        covered += field->size;
    }
    return covered == env->state_size ||
           fail("%s: fields must list every member of the state, but they cover %zu bytes and state_size is %zu", path,
                covered, env->state_size);
}

static bool check_declaration(const SojournEnv *env, const char *path) {
    const char *missing = !env->name                         ? "name"
                          : !env->setup                      ? "setup"
                          : !env->step                       ? "step"
                          : !env->observe                    ? "observe"
                          : env->metrics[0] && !env->measure ? "measure, for its metrics"
                                                             : NULL;
    if (missing)
        return fail("%s: the env lacks %s", path, missing);
    for (const SojournBaseline *rule = env->baselines; rule < env->baselines + COUNT_NAMED(env->baselines); rule++)
        if (!rule->act || !rule->parameter != !rule->grid)
            return fail("%s: the baseline %s needs act, and both parameter and grid or neither", path, rule->name);
    return check_fields(env, path);
}

static bool read_env(void *library, const char *path, SojournEnv *env) {
    const int *version = dlsym(library, "sojourn_env_version");
    if (version && *version != SOJOURN_ENV_VERSION)
        return fail("%s was built for version %d of the env interface, and this Sojourn has version %d; "
                    "build it again with this Sojourn's sojourn_env.h",
                    path, *version, SOJOURN_ENV_VERSION);
    const SojournEnv *(*open_env)(const SojournHost *) = dlsym(library, "sojourn_env_open");
    if (!version || !open_env)
        return fail("%s holds no env; its source must end with SOJOURN_EXPORT(env)", path);

    /* The first header of this version gave no size, and its SojournEnv ended with `release`. */
    const size_t *exported_size = dlsym(library, "sojourn_env_size");
    size_t size = exported_size ? *exported_size : offsetof(SojournEnv, release) + sizeof env->release;
    if (size > sizeof *env)
        return fail("%s was built for a later Sojourn; build it again with this one's sojourn_env.h", path);

    /* Worker threads may open one library at once, and the first call writes its `sojourn_host`. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    *env = (SojournEnv){0};
    memcpy(env, open_env(&host), size);
    pthread_mutex_unlock(&lock);
    return check_declaration(env, path);
}

bool library_open(const char *path, SojournEnv *env) {
    if (is_cut_short(path))
        return fail("cannot load %s: the file is cut short", path);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return fail("cannot load %s", dlerror());
    if (read_env(library, path, env))
        return true;
    dlclose(library); /* so that a mended build can take its place */
    return false;
}

static const BuiltIn *built_in;

void library_enlist(BuiltIn *entry) {
    entry->next = built_in;
    built_in = entry;
}

bool library_find(const char *name, SojournEnv *env) {
    for (const BuiltIn *entry = built_in; entry; entry = entry->next)
        if (strcmp(entry->env->name, name) == 0) {
            *env = *entry->env;
            return check_declaration(env, name);
        }
    return fail("no built-in env is named %s", name);
}
