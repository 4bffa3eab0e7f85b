#include "app/words.h"

#include "host/host.h"

#include <stdlib.h>

char **words_append(char **end, const char *const *words)
{
    for (; *words; words++)
        *end++ = host_format("%s", *words);
    return end;
}

void words_free(char **words)
{
    for (char **word = words; *word; word++)
        free(*word);
    free(words);
}
