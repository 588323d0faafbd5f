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

#include "core/binding_lua.h"
#include "core/interrupt.h"
#include "core/modules_lua.h"
#include "core/scope.h"

static int push_outcome(lua_State *L, bool succeeded) { return luaL_fileresult(L, succeeded, NULL); }

static int kind(lua_State *L) {
    struct stat status;
    if (stat(check_string(L, 1, "the path"), &status) != 0)
        lua_pushnil(L);
    else
        lua_pushstring(L, S_ISDIR(status.st_mode) ? "folder" : "file");
    return 1;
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
    lua_pushstring(L, resolved);
    return 1;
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

/* Writes a file beside `path` and renames it, so that a reader, or a crash, sees the old contents or the new. */
static int replace(lua_State *L) {
    size_t length = 0;
    const char *path = check_string(L, 1, "the path"), *bytes = check_bytes(L, 2, "the contents", &length);
    bool durable = optional_boolean(L, 3, "durable", false);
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
    bool succeeded = write_all(file, bytes, length) && (!durable || in_place || fsync(file) == 0);
    succeeded = close(file) == 0 && succeeded && (in_place || rename(partial, path) == 0);
    int reason = errno;
    if (!succeeded && !in_place)
        unlink(partial);
    errno = reason;
    return push_outcome(L, succeeded);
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
    lua_pushstring(L, hexadecimal);
    return 1;
}

static const ObjectType lock_type = {"sojourn.Lock", "a lock", close_folder};

/* Locks a folder until the result is closed or collected, or the process ends. If another holds it, this waits or
 * returns false. */
static int lock(lua_State *L) {
    const char *path = check_string(L, 1, "the path");
    int operation = optional_boolean(L, 2, "wait", false) ? LOCK_EX : LOCK_EX | LOCK_NB, outcome = 0;
    void **slot = push_owner(L, &lock_type);
    DIR *folder = opendir(path);
    if (!folder)
        return push_outcome(L, false);
    *slot = folder;
    while ((outcome = flock(dirfd(folder), operation)) != 0 && errno == EINTR)
        check_status(L, interrupt_check());
    /* Some network file systems have no locks; go on without one there. */
    if (outcome != 0 && errno == EWOULDBLOCK)
        lua_pushboolean(L, false);
    return 1;
}

static int unlock(lua_State *L) {
    if (test_object(L, 1, &lock_type))
        luaL_callmeta(L, 1, "__gc");
    return 0;
}

static int open_files(lua_State *L) {
    static const luaL_Reg lock_methods[] = {{"close", unlock}, {NULL, NULL}};
    static const luaL_Reg lock_metamethods[] = {{"__close", unlock}, {NULL, NULL}};
    static const luaL_Reg functions[] = {
        {"kind", kind},
        {"stamp", stamp},
        {"make_folder", make_folder},
        {"list", list},
        {"absolute", absolute},
        {"replace", replace},
        {"append", append},
        {"synchronize", synchronize},
        {"digest", digest},
        {"lock", lock},
        {NULL, NULL},
    };
    define_type(L, &lock_type, NULL, lock_methods, lock_metamethods);
    return bind_module(L, NULL, functions);
}

NATIVE_MODULE("sojourn.core.files.native", open_files)
