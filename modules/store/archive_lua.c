/* sojourn.store.archive.native: the files in a ZIP archive, by minizip. */
#include <minizip/unzip.h>

#include "core/interrupt.h"
#include "core/modules_lua.h"
#include "core/scope.h"

enum { NAME_BYTES = 1024, PIECE_BYTES = 1 << 16 };

static void close_archive(void *archive) { unzClose(archive); }

/* Pushes the name and the bytes of the present file. They are read in pieces, so its stated size is never trusted. */
static bool push_file(lua_State *L, unzFile archive) {
    char name[NAME_BYTES + 1] = "";
    unz_file_info64 info;
    if (unzGetCurrentFileInfo64(archive, &info, name, NAME_BYTES, NULL, 0, NULL, 0) != UNZ_OK ||
        unzOpenCurrentFile(archive) != UNZ_OK)
        return false;
    lua_pushstring(L, name);
    luaL_Buffer buffer;
    luaL_buffinit(L, &buffer);
    int count = 0;
    while ((count = unzReadCurrentFile(archive, luaL_prepbuffsize(&buffer, PIECE_BYTES), PIECE_BYTES)) > 0) {
        luaL_addsize(&buffer, (size_t)count);
        check_status(L, interrupt_check());
    }
    bool is_whole = count == 0 && luaL_bufflen(&buffer) == info.uncompressed_size;
    luaL_pushresult(&buffer);
    return unzCloseCurrentFile(archive) == UNZ_OK && is_whole; /* which compares the checksum */
}

/* (path) gives the bytes of each file by its name, or nil if the archive is damaged. */
static int unpack(lua_State *L) {
    unzFile archive = unzOpen64(check_string(L, 1, "the path"));
    unz_global_info64 info;
    if (!archive)
        return 0;
    check_status(L, scope_adopt(archive, close_archive) != NULL);
    if (unzGetGlobalInfo64(archive, &info) != UNZ_OK)
        return 0;
    lua_newtable(L);
    for (ZPOS64_T i = 0; i < info.number_entry; i++) {
        if ((i > 0 && unzGoToNextFile(archive) != UNZ_OK) || !push_file(L, archive))
            return 0;
        lua_rawset(L, -3);
    }
    return 1;
}

NATIVE_MODULE("sojourn.store.archive.native", .functions = BINDINGS(BIND(unpack)))
