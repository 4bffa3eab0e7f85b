/* Finds and reads a plate: the one white box in a picture, with dark characters from font.txt. */
#pragma once

#include "parking.h"

#include <stdbool.h>

#define SIDE 150

enum reading { PLATE_READ, NO_PLATE, PLATE_UNREADABLE };

bool reader_load_font(const char *path);
enum reading reader_read(const unsigned char gray[SIDE][SIDE], char plate[PLATE_LENGTH]);
