/* SHA-256, as a build uses it to tell whether anything has changed. */
#pragma once

#include <openssl/evp.h>
#include <openssl/sha.h>
#include <stdbool.h>
#include <sys/stat.h>

struct digest {
    unsigned char bytes[SHA256_DIGEST_LENGTH];
};

EVP_MD_CTX *digest_begin(void);
void digest_add(EVP_MD_CTX *sum, const void *data, size_t size);
/* With its NUL, so that two texts cannot run together. */
void digest_add_text(EVP_MD_CTX *sum, const char *text);
/* What a write to a file alters. Linking or renaming it does not. */
void digest_add_version(EVP_MD_CTX *sum, const struct stat *status);
/* That and its ctime, which nobody can set back. */
void digest_add_standing(EVP_MD_CTX *sum, const struct stat *status);
/* Closes `fd`, which may be -1. False unless it is a plain file of at most `limit` bytes. */
bool digest_add_content(EVP_MD_CTX *sum, int fd, off_t limit);
/* Frees the sum. */
struct digest digest_end(EVP_MD_CTX *sum);

/* For qsort and tsearch, on anything that starts with a digest. */
int digest_compare(const void *a, const void *b);
/* As a file's name, which the caller frees. */
char *digest_name(const struct digest *digest, const char *ending);
