#include "tls/keyring.h"

#include "contract/certificate.h"
#include "tls/tls.h"

#include <errno.h>
#include <openssl/x509v3.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/queue.h>
#include <unistd.h>

#define DEFAULT_NAME "default"
#define KEY_KINDS 8 /* more than TLS has */

struct entry {
    struct certificate certificate;
    LIST_ENTRY(entry) link;
    char name[];
};

/* How well a certificate suits a host. */
enum fit { UNFIT, EXPIRED, BY_WILDCARD, BY_NAME };

static LIST_HEAD(, entry) entries;

static enum fit fit_of(const struct certificate *certificate, const char *host)
{
    X509 *leaf = certificate->leaf;
    if (X509_check_host(leaf, host, 0, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS, NULL) != 1)
        return UNFIT;
    if (!certificate_is_current(certificate))
        return EXPIRED;
    return X509_check_host(leaf, host, 0, X509_CHECK_FLAG_NO_WILDCARDS, NULL) == 1 ? BY_NAME
                                                                                   : BY_WILDCARD;
}

/* Keeps the one that lasts longest of each kind of key, since a client may know only one kind. */
static void shortlist(const struct certificate *list[KEY_KINDS], const struct certificate *one)
{
    for (size_t i = 0; i < KEY_KINDS; i++) {
        if (list[i] && EVP_PKEY_get_base_id(list[i]->key) != EVP_PKEY_get_base_id(one->key))
            continue;
        if (!list[i] ||
            ASN1_TIME_compare(X509_get0_notAfter(one->leaf), X509_get0_notAfter(list[i]->leaf)) > 0)
            list[i] = one;
        return;
    }
}

static bool is_named_default(const struct entry *entry)
{
    return strcspn(entry->name, "./") == strlen(DEFAULT_NAME) &&
           !strncmp(entry->name, DEFAULT_NAME, strlen(DEFAULT_NAME));
}

static const struct certificate *fallback(void)
{
    const struct entry *first = LIST_FIRST(&entries), *entry;
    LIST_FOREACH (entry, &entries, link) {
        int lead = is_named_default(entry) - is_named_default(first);
        if (lead > 0 || (!lead && strcmp(entry->name, first->name) < 0))
            first = entry;
    }
    return first ? &first->certificate : NULL;
}

bool keyring_offer(SSL *connection, const char *host)
{
    const struct certificate *best[KEY_KINDS] = {0};
    enum fit best_fit = EXPIRED;
    const struct entry *entry;
    LIST_FOREACH (entry, &entries, link) {
        enum fit fit = host ? fit_of(&entry->certificate, host) : UNFIT;
        if (fit > best_fit) {
            memset(best, 0, sizeof best);
            best_fit = fit;
        }
        if (fit == best_fit)
            shortlist(best, &entry->certificate);
    }
    if (!best[0])
        best[0] = fallback();
    bool offered = false;
    for (size_t i = 0; i < KEY_KINDS && best[i]; i++)
        offered |= certificate_offer(best[i], connection);
    return offered;
}

static void withdraw(const char *name)
{
    struct entry *entry;
    LIST_FOREACH (entry, &entries, link) {
        if (!strcmp(entry->name, name)) {
            LIST_REMOVE(entry, link);
            certificate_free(&entry->certificate);
            free(entry);
            return;
        }
    }
}

static int update(const struct certificate_text *text)
{
    withdraw(text->name);
    if (!*text->chain)
        return 0;
    struct entry *entry = malloc(sizeof *entry + strlen(text->name) + 1);
    if (!entry || certificate_parse(&entry->certificate, text)) {
        free(entry);
        return -ENOMEM; /* the agent has parsed the same bytes */
    }
    memcpy(entry->name, text->name, strlen(text->name) + 1);
    LIST_INSERT_HEAD(&entries, entry, link);
    return 0;
}

int tls_update_certificate(int file)
{
    off_t size = lseek(file, 0, SEEK_END);
    char *strings = size > 0 ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;
    close(file);
    if (strings == MAP_FAILED)
        return -EBADF;
    struct certificate_text text = {.name = strings};
    text.chain = strchr(text.name, 0) + 1;
    text.key = strchr(text.chain, 0) + 1;
    int error = update(&text);
    munmap(strings, size);
    return error;
}
