#include "node/cluster/base64.h"

#include "host/host.h"

#include <openssl/evp.h>
#include <string.h>

char *base64_encode(const void *bytes, size_t size)
{
    unsigned char *text = host_calloc(size / 3 + 2, 4);
    EVP_EncodeBlock(text, bytes, (int)size);
    return (char *)text;
}

void *base64_decode(const char *text, size_t *size)
{
    size_t length = text ? strlen(text) : 0;
    unsigned char *bytes = host_calloc(length + 1, 1);
    int decoded = length ? EVP_DecodeBlock(bytes, (const unsigned char *)text, (int)length) : 0;
    /* OpenSSL counts the padding. */
    *size = decoded > 0 ? decoded - (text[length - 1] == '=') - (text[length - 2] == '=') : 0;
    return bytes;
}
