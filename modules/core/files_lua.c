/* sojourn.core.files.native: what Lua's io library lacks. Failures return nil and the system's reason. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <sha2.h>

#include "core/interrupt.h"
#include "core/memory.h"
#include "core/modules_lua.h"
#include "core/scope.h"

static int push_outcome(lua_State *L, bool succeeded) { return luaL_fileresult(L, succeeded, NULL); }

static int kind(lua_State *L) {
    struct stat status;
    if (stat(check_string(L, 1, "the path"), &status) != 0)
        return push_string(L, NULL);
    return push_string(L, S_ISDIR(status.st_mode) ? "folder" : "file");
}

/* The size in bytes, and text that changes when the file is written. */
static int stamp(lua_State *L) {
    struct stat status;
    if (stat(check_string(L, 1, "the path"), &status) != 0)
        return push_outcome(L, false);
    lua_pushinteger(L, status.st_size);
    lua_pushfstring(L, "%I %I %I", (lua_Integer)status.st_ino, (lua_Integer)status.st_ctim.tv_sec,
                    (lua_Integer)status.st_ctim.tv_nsec);
    return 2;
}

static int make_folder(lua_State *L) { return push_outcome(L, mkdir(check_string(L, 1, "the path"), 0777) == 0); }

static void close_folder(void *folder) { closedir(folder); }

static int list(lua_State *L) {
    DIR *folder = scope_adopt(opendir(check_string(L, 1, "the path")), close_folder);
    if (!folder)
        return push_outcome(L, false);
    lua_newtable(L);
    lua_Integer count = 0;
    for (struct dirent *entry; (entry = readdir(folder));) {
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0) {
            lua_pushstring(L, entry->d_name);
            lua_rawseti(L, -2, ++count);
        }
    }
    return 1;
}

static int absolute(lua_State *L) {
    char resolved[PATH_MAX];
    if (!realpath(check_string(L, 1, "the path"), resolved))
        return push_outcome(L, false);
    return push_string(L, resolved);
}

static bool write_all(int file, const char *bytes, size_t length) {
    while (length > 0) {
        ssize_t written = write(file, bytes, length);
        if (written < 0 && errno != EINTR)
            return false;
        if (written > 0) {
            bytes += written;
            length -= (size_t)written;
        }
    }
    return true;
}

/* Writes each piece that the function at `index` gives. An error in that is left on the stack, with `raised` set, so
 * that the caller can clean up first. */
static bool write_pieces(lua_State *L, int index, int file, bool *raised) {
    for (;; lua_pop(L, 1)) {
        lua_pushvalue(L, index);
        *raised = lua_pcall(L, 0, 1, 0) != LUA_OK;
        if (*raised || lua_type(L, -1) != LUA_TSTRING)
            return !*raised;
        if (!write_all(file, lua_tostring(L, -1), lua_rawlen(L, -1)))
            return false;
    }
}

/* Writes a file beside `path` and renames it, so that a reader, or a crash, sees the old contents or the new. */
static int replace(lua_State *L) {
    size_t length = 0;
    const char *path = check_string(L, 1, "the path"), *bytes = check_bytes(L, 2, "the contents", &length);
    bool durable = optional_boolean(L, 3, "durable", false), has_more = lua_isfunction(L, 4);
    char target[PATH_MAX];
    struct stat status;
    bool exists = stat(path, &status) == 0;
    bool in_place = exists && !S_ISREG(status.st_mode); /* a device or a pipe must stay what it is */
    if (exists && !in_place && realpath(path, target))  /* and so must a link */
        path = target;
    const char *partial = in_place ? path : lua_pushfstring(L, "%s.%d.partial", path, (int)getpid());

    int file = open(partial, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, exists ? status.st_mode & 0777 : 0666);
    if (file < 0)
        return push_outcome(L, false);
    bool raised = false;
    bool succeeded = write_all(file, bytes, length) && (!has_more || write_pieces(L, 4, file, &raised)) &&
                     (!durable || in_place || fsync(file) == 0);
    succeeded = close(file) == 0 && succeeded && (in_place || rename(partial, path) == 0);
    int reason = errno;
    if (!succeeded && !in_place)
        unlink(partial);
    errno = reason;
    return raised ? lua_error(L) : push_outcome(L, succeeded);
}

/* Adds all the bytes to the end of a file, or none of them. */
static int append(lua_State *L) {
    size_t length = 0;
    const char *path = check_string(L, 1, "the path"), *bytes = check_bytes(L, 2, "the contents", &length);
    int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (file < 0)
        return push_outcome(L, false);
    off_t before = lseek(file, 0, SEEK_END);
    if (write_all(file, bytes, length))
        return push_outcome(L, close(file) == 0);
    int reason = errno;
    while (ftruncate(file, before) != 0 && errno == EINTR)
        continue;
    close(file);
    errno = reason;
    return push_outcome(L, false);
}

/* Waits until a file, or the names in a folder, are on the disk. Not every file system or permission allows that. */
static int synchronize(lua_State *L) {
    int file = open(check_string(L, 1, "the path"), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file < 0)
        return push_outcome(L, errno == EACCES);
    bool succeeded = fsync(file) == 0 || errno == EINVAL || errno == EROFS;
    int reason = errno;
    close(file);
    errno = reason;
    return push_outcome(L, succeeded);
}

static int digest(lua_State *L) {
    char hexadecimal[SHA256_DIGEST_STRING_LENGTH];
    if (!SHA256File(check_string(L, 1, "the path"), hexadecimal))
        return push_outcome(L, false);
    return push_string(L, hexadecimal);
}

/* NFS shows other machines only the lock on a regular file. That on the folder serves the processes of one machine,
 * among them those of the first release, which take no other. */
typedef struct {
    int folder, file;
    bool held;
} Lock;

static const char *const LOCK_FILE = ".lock";

static void release_lock(void *object) {
    Lock *lock = object;
    if (lock->held)
        unlinkat(lock->folder, LOCK_FILE, 0);
    if (lock->file >= 0)
        close(lock->file);
    if (lock->folder >= 0)
        close(lock->folder);
    memory_free(lock);
}

static const ObjectType lock_type = {"sojourn.Lock", "a lock", release_lock, .can_close = true};

/* False if another has it. Some network file systems have no locks; go on without one there. */
static bool take_lock(lua_State *L, int file, bool wait) {
    int outcome = 0;
    while ((outcome = flock(file, wait ? LOCK_EX : LOCK_EX | LOCK_NB)) != 0 && errno == EINTR)
        check_status(L, interrupt_check());
    return outcome == 0 || errno != EWOULDBLOCK;
}

/* The last holder may have removed the file between our opening and our locking it. */
static bool is_in_place(const Lock *lock) {
    struct stat opened, named;
    return fstat(lock->file, &opened) == 0 && fstatat(lock->folder, LOCK_FILE, &named, 0) == 0 &&
           opened.st_ino == named.st_ino;
}

static int refuse_lock(lua_State *L) {
    luaL_callmeta(L, -1, "__gc");
    return push_boolean(L, false);
}

/* Locks a folder until the result is closed or collected, or the process ends. If another holds it, this waits or
 * returns false. */
static int lock(lua_State *L) {
    const char *path = check_string(L, 1, "the path");
    bool wait = optional_boolean(L, 2, "wait", false);
    void **slot = push_owner(L, &lock_type);
    Lock *lock = *slot = check_result(L, memory_allocate(1, sizeof *lock));
    *lock = (Lock){.folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC), .file = -1};
    if (lock->folder < 0)
        return push_outcome(L, false);
    if (!take_lock(L, lock->folder, wait))
        return refuse_lock(L);
    while (!lock->held) {
        if (lock->file >= 0)
            close(lock->file);
        lock->file = openat(lock->folder, LOCK_FILE, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
        if (lock->file < 0) /* a folder that cannot be written says so at the first file that matters */
            return 1;
        if (!take_lock(L, lock->file, wait))
            return refuse_lock(L);
        lock->held = is_in_place(lock);
    }
    return 1;
}

NATIVE_MODULE("sojourn.core.files.native",
              .functions = BINDINGS(BIND(kind), BIND(stamp), BIND(make_folder), BIND(list), BIND(absolute),
                                    BIND(replace), BIND(append), BIND(synchronize), BIND(digest), BIND(lock)),
              .types = {{&lock_type}})
