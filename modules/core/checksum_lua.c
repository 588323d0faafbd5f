/* sojourn.core.checksum: CRC-32C, eight bytes a step (Kounavis and Berry's "slicing by 8", 2005). */

#include "core/modules_lua.h"

static const uint32_t POLYNOMIAL = 0x82F63B78; /* Castagnoli's, lowest bit first */

/* remainders[n][byte]: what a byte adds to the CRC when n more follow it. */
static uint32_t remainders[8][256];

__attribute__((constructor)) static void fill_remainders(void) {
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int following = 0; following < 8; following++) {
            for (int bit = 0; bit < 8; bit++)
                crc = (crc >> 1) ^ (crc & 1) * POLYNOMIAL;
            remainders[following][byte] = crc;
        }
    }
}

static uint32_t extend(uint32_t crc, const unsigned char *bytes, size_t length) {
    for (; length >= 8; bytes += 8, length -= 8) {
        uint32_t next = 0;
        for (int i = 4; i < 8; i++)
            next ^= remainders[7 - i][bytes[i]];
        for (int i = 0; i < 4; i++)
            next ^= remainders[7 - i][(bytes[i] ^ (crc >> 8 * i)) & 0xFF];
        crc = next;
    }
    for (size_t i = 0; i < length; i++)
        crc = (crc >> 8) ^ remainders[0][(bytes[i] ^ crc) & 0xFF];
    return crc;
}

static int crc32c(lua_State *L) {
    size_t length = 0;
    const char *bytes = check_bytes(L, 1, "the bytes", &length);
    uint32_t before = lua_isnoneornil(L, 2) ? 0 : (uint32_t)check_integer(L, 2, "before", 0, UINT32_MAX);
    return push_integer(L, ~extend(~before, (const unsigned char *)bytes, length));
}

NATIVE_MODULE("sojourn.core.checksum", .prefix = "checksum.", .functions = BINDINGS(BIND(crc32c)))
