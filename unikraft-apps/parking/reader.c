#include "reader.h"

#include <stdint.h>

/* A character is 5 by 7 dots, and a dot is 2 by 2 pixels. */
enum { COLUMNS = 5, ROWS = 7, DOT = 2, PITCH = COLUMNS + 1, MARGIN = 3 };
enum { WIDTH = (PLATE_LENGTH * PITCH - 1) * DOT + 2 * MARGIN, HEIGHT = ROWS * DOT + 2 * MARGIN };
enum { WHITE = 200, INK = 128, MOST_WRONG_DOTS = 1, MAX_GLYPHS = 36 };

static struct glyph {
    char character;
    uint64_t dots;
} glyphs[MAX_GLYPHS];
static size_t glyph_count;

/* The first line names the characters that the others draw. */
bool reader_load_font(const char *path)
{
    FILE *file = fopen(path, "r");
    if (!file)
        return false;
    char line[MAX_GLYPHS * PITCH + 2];
    int row = -1;
    for (; row < ROWS && fgets(line, sizeof line, file); row++) {
        size_t length = strcspn(line, "\r\n");
        for (size_t x = 0; x < length && x / PITCH < MAX_GLYPHS; x++) {
            if (row < 0 && x % PITCH == 0)
                glyphs[glyph_count++].character = line[x];
            else if (row >= 0 && line[x] == '#')
                glyphs[x / PITCH].dots |= 1ULL << (row * COLUMNS + x % PITCH);
        }
    }
    fclose(file);
    return row == ROWS;
}

/* The plate's top edge is the first long run of white. */
static bool find_corner(const unsigned char gray[SIDE][SIDE], int *left, int *top)
{
    for (int y = 0; y + HEIGHT <= SIDE; y++) {
        /* Any such run covers this column, so most rows cost one look. */
        int first = SIDE / 2, end = first;
        while (end < SIDE && gray[y][end] >= WHITE)
            end++;
        while (first > 0 && gray[y][first - 1] >= WHITE)
            first--;
        if (end - first >= WIDTH) {
            *left = first, *top = y;
            return true;
        }
    }
    return false;
}
_Static_assert(WIDTH > SIDE / 2, "a plate covers the middle column");

/* 0 if no glyph is close. */
static char read_character(const unsigned char gray[SIDE][SIDE], int left, int top)
{
    uint64_t dots = 0;
    for (int dot = 0; dot < ROWS * COLUMNS; dot++) {
        int x = left + dot % COLUMNS * DOT, y = top + dot / COLUMNS * DOT;
        int sum = gray[y][x] + gray[y][x + 1] + gray[y + 1][x] + gray[y + 1][x + 1];
        dots |= (uint64_t)(sum < DOT * DOT * INK) << dot;
    }
    /* Any two glyphs differ in more than twice as many dots. */
    for (size_t i = 0; i < glyph_count; i++)
        if (__builtin_popcountll(dots ^ glyphs[i].dots) <= MOST_WRONG_DOTS)
            return glyphs[i].character;
    return 0;
}

enum reading reader_read(const unsigned char gray[SIDE][SIDE], char plate[PLATE_LENGTH])
{
    int left, top;
    if (!find_corner(gray, &left, &top))
        return NO_PLATE;
    for (int i = 0; i < PLATE_LENGTH; i++)
        if (!(plate[i] = read_character(gray, left + MARGIN + i * PITCH * DOT, top + MARGIN)))
            return PLATE_UNREADABLE;
    return PLATE_READ;
}
