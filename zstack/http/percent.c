#include "http/percent.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

char *percent_encode(char *out, const char *text, size_t size, const char *plain)
{
    for (size_t i = 0; i < size; i++) {
        unsigned char c = text[i];
        if (isalnum(c) || (c && strchr(plain, c)))
            *out++ = (char)c;
        else
            out += snprintf(out, PERCENT_GROWTH + 1, "%%%02X", c);
    }
    *out = 0;
    return out;
}

static unsigned hex_value(unsigned char digit)
{
    return isdigit(digit) ? digit - '0' : (digit | 0x20) - 'a' + 10;
}

bool percent_decode(char *text)
{
    char *out = text;
    for (const unsigned char *in = (unsigned char *)text; *in; in++) {
        char c = *in;
        if (c == '%') {
            if (!isxdigit(in[1]) || !isxdigit(in[2]))
                return false;
            c = hex_value(in[1]) << 4 | hex_value(in[2]);
            if (!c)
                return false;
            in += 2;
        }
        *out++ = c;
    }
    *out = 0;
    return true;
}
