#include "token.h"

#include <sys/random.h>

bool token_make(char *token, size_t size)
{
    size_t length = size - 1;
    if (getrandom(token, length, 0) != (ssize_t)length)
        return false;
    for (size_t i = 0; i < length; i++)
        token[i] = TOKEN_ALPHABET[token[i] & 31];
    token[length] = 0;
    return true;
}
