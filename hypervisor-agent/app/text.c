#include "app/text.h"

#include <ctype.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <wchar.h>
#include <wctype.h>

#define COMPARED_LENGTH 64
#define LONGEST_MESSAGE 8192

static bool is_visible(wchar_t c)
{
    /* libc calls these printable, but they look like a space, like nothing, or reorder the line. */
    bool deceives = c == 0xa0 || (c >= 0x200b && c <= 0x200f) || (c >= 0x202a && c <= 0x202f) ||
                    (c >= 0x2060 && c <= 0x2069) || c == 0xfeff;
    return iswprint(c) && !deceives;
}

void text_print_escaped(FILE *stream, const char *text, size_t size)
{
    static locale_t utf8;
    if (!utf8)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    locale_t before = uselocale(utf8);
    for (const char *end = text + size; text < end;) {
        /* Most of a log is plain ASCII, which needs no decoding. */
        const char *plain = text;
        while (text < end && *text >= ' ' && *text <= '~')
            text++;
        fwrite(plain, 1, text - plain, stream);
        if (text == end)
            break;

        wchar_t c;
        ssize_t length = (ssize_t)mbrtowc(&c, text, end - text, &(mbstate_t){0});
        if (length < 0)
            fprintf(stream, "\\x%02x", (unsigned char)*text);
        else if (c == '\t' || is_visible(c))
            fwrite(text, 1, length, stream);
        else
            fprintf(stream, "\\u%04x", (unsigned)c);
        text += MAX(length, 1);
    }
    uselocale(before);
}

static FILE *diversion;

void text_divert(FILE *stream)
{
    diversion = stream;
}

bool text_complain_at(const char *where, const char *format, va_list arguments)
{
    FILE *stream = diversion ? diversion : stderr;
    char message[LONGEST_MESSAGE];
    vsnprintf(message, sizeof message, format, arguments);
    text_print_escaped(stream, where, strlen(where));
    fputs(": ", stream);
    text_print_escaped(stream, message, strlen(message));
    fputc('\n', stream);
    return false;
}

bool text_complain(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_complain_at("sure", format, arguments);
    va_end(arguments);
    return false;
}

bool text_made_of(const char *text, const char *alphabet)
{
    return *text && !text[strspn(text, alphabet)];
}

bool text_has_control(const char *text)
{
    for (; *text; text++)
        if (iscntrl((unsigned char)*text))
            return true;
    return false;
}

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/*
 * Letters to add or remove, with a swap of neighbours as one edit. A changed letter counts as two,
 * or else any short word would be near any other.
 */
static size_t edit_distance(const char *a, const char *b)
{
    size_t rows = strnlen(a, COMPARED_LENGTH), columns = strnlen(b, COMPARED_LENGTH);
    size_t cost[COMPARED_LENGTH + 1][COMPARED_LENGTH + 1];
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (!i || !j)
                cost[i][j] = i + j;
            else if (same_letter(a[i - 1], b[j - 1]))
                cost[i][j] = cost[i - 1][j - 1];
            else
                cost[i][j] = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[rows][columns];
}

bool text_offer(struct text_nearest *nearest, const char *candidate)
{
    size_t distance = edit_distance(nearest->typed, candidate);
    if (nearest->best && distance >= nearest->distance)
        return false;
    nearest->best = candidate;
    nearest->distance = distance;
    return true;
}
