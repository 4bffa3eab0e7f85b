#include "node/cluster/seal.h"

#include "app/files.h"
#include "app/text.h"
#include "host/host.h"
#include "node/cluster/base64.h"

#include <err.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <stdlib.h>
#include <string.h>

#define MIN_KEY_LENGTH 32
#define FORMAT 1
#define NONCE_SIZE 12
#define TAG_SIZE 16

struct sealed {
    unsigned char format, nonce[NONCE_SIZE], tag[TAG_SIZE], text[];
};

static char *secret;
static unsigned char sealing_key[SEAL_KEY_SIZE];

bool seal_read_key(const char *path)
{
    if (!(secret = files_read_line("--cluster-key", path)))
        return false;
    if (strlen(secret) < MIN_KEY_LENGTH)
        return text_complain("--cluster-key %s is too short; make one with 'openssl rand -hex 32'",
                             path);
    seal_derive("etcd", sealing_key);
    return true;
}

void seal_derive(const char *purpose, unsigned char key[SEAL_KEY_SIZE])
{
    if (!HMAC(EVP_sha256(), secret, (int)strlen(secret), (const unsigned char *)purpose,
              strlen(purpose), key, NULL))
        errx(1, "out of memory");
}

/* AES-256-GCM, in place. */
static bool cipher(struct sealed *sealed, size_t size, const char *name, bool encrypts)
{
    EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
    int length;
    bool ok =
        context &&
        EVP_CipherInit(context, EVP_aes_256_gcm(), sealing_key, sealed->nonce, encrypts) &&
        EVP_CipherUpdate(context, NULL, &length, (const unsigned char *)name, (int)strlen(name)) &&
        EVP_CipherUpdate(context, sealed->text, &length, sealed->text, (int)size) &&
        (encrypts || EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_SET_TAG, TAG_SIZE, sealed->tag)) &&
        EVP_CipherFinal(context, sealed->text + size, &length) &&
        (!encrypts || EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_GET_TAG, TAG_SIZE, sealed->tag));
    EVP_CIPHER_CTX_free(context);
    return ok;
}

char *seal_value(const char *name, const json_t *value)
{
    size_t size = json_dumpb(value, NULL, 0, JSON_COMPACT);
    struct sealed *sealed = host_calloc(1, sizeof *sealed + size);
    sealed->format = FORMAT;
    arc4random_buf(sealed->nonce, NONCE_SIZE);
    json_dumpb(value, (char *)sealed->text, size, JSON_COMPACT);
    if (!cipher(sealed, size, name, true))
        errx(1, "out of memory");
    char *text = base64_encode(sealed, sizeof *sealed + size);
    free(sealed);
    return text;
}

json_t *seal_open(const char *name, const char *text)
{
    size_t size;
    struct sealed *sealed = base64_decode(text, &size);
    json_t *value = NULL;
    if (size > sizeof *sealed && sealed->format == FORMAT &&
        cipher(sealed, size - sizeof *sealed, name, false))
        value = json_loadb((const char *)sealed->text, size - sizeof *sealed, 0, NULL);
    free(sealed);
    return value;
}
