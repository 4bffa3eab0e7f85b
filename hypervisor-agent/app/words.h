/* A command line: an array that ends in NULL, and owns its words. */
#pragma once

/* Copies words to `end`, where there must be room, and returns the new end. */
#define APPEND(end, ...) words_append(end, (const char *[]){__VA_ARGS__, NULL})
char **words_append(char **end, const char *const *words);

void words_free(char **words);
