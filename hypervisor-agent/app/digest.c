#include "app/digest.h"

#include "host/host.h"

#include <err.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

EVP_MD_CTX *digest_begin(void)
{
    static EVP_MD *sha256;
    if (!sha256)
        sha256 = EVP_MD_fetch(NULL, "SHA256", NULL);
    EVP_MD_CTX *sum = EVP_MD_CTX_new();
    if (!sum || !EVP_DigestInit_ex(sum, sha256, NULL))
        errx(EXIT_FAILURE, "OpenSSL has no SHA-256; check its configuration");
    return sum;
}

void digest_add(EVP_MD_CTX *sum, const void *data, size_t size)
{
    EVP_DigestUpdate(sum, data, size);
}

void digest_add_text(EVP_MD_CTX *sum, const char *text)
{
    digest_add(sum, text, strlen(text) + 1);
}

void digest_add_version(EVP_MD_CTX *sum, const struct stat *status)
{
    uint64_t version[] = {status->st_dev, status->st_ino, status->st_size, status->st_mtim.tv_sec,
                          status->st_mtim.tv_nsec};
    digest_add(sum, version, sizeof version);
}

void digest_add_standing(EVP_MD_CTX *sum, const struct stat *status)
{
    digest_add_version(sum, status);
    digest_add(sum, &status->st_ctim, sizeof status->st_ctim);
}

bool digest_add_content(EVP_MD_CTX *sum, int fd, off_t limit)
{
    static char buffer[64 * 1024];
    struct stat status;
    if (fd < 0)
        return false;
    bool ok = !fstat(fd, &status) && S_ISREG(status.st_mode) && status.st_size <= limit;
    for (off_t left = ok ? status.st_size : 0; ok && left > 0;) {
        ssize_t got = read(fd, buffer, sizeof buffer);
        if ((ok = got > 0))
            digest_add(sum, buffer, got);
        left -= got;
    }
    if (ok)
        digest_add(sum, &status.st_size, sizeof status.st_size);
    close(fd);
    return ok;
}

struct digest digest_end(EVP_MD_CTX *sum)
{
    struct digest digest;
    EVP_DigestFinal_ex(sum, digest.bytes, NULL);
    EVP_MD_CTX_free(sum);
    return digest;
}

int digest_compare(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct digest));
}

char *digest_name(const struct digest *digest, const char *ending)
{
    uint64_t words[2];
    memcpy(words, digest->bytes, sizeof words);
    return host_format("%016lx%016lx%s", words[0], words[1], ending);
}
