#include "cli/outbound.h"

#include "abi/bounds.h"
#include "app/files.h"
#include "app/text.h"
#include "host/host.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PEM_START "-----BEGIN CERTIFICATE-----"
#define MAX_PEM (4 * SURE_MIB)

bool outbound_read_ranges(struct node_outbound *outbound, struct words texts)
{
    outbound->ranges = host_calloc(texts.count, sizeof *outbound->ranges);
    outbound->range_count = texts.count;
    for (size_t i = 0; i < texts.count; i++)
        if (!address_range_parse(texts.items[i], &outbound->ranges[i]))
            return text_complain("--allow-outbound " TEXT_QUOTED " is not a range; write its first "
                                 "address and its prefix, like 10.1.0.0/16 or fd00::/8",
                                 texts.items[i]);
    return true;
}

bool outbound_open_authorities(struct node_outbound *outbound, const char *path)
{
    outbound->authorities = -1;
    if (!path)
        return true;
    char *text = NULL;
    size_t size = 0;
    /* It is read again for each connection, so a pipe will not do. */
    int file = outbound->authorities = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    int error =
        file < 0 || lseek(file, 0, SEEK_SET) < 0 ? -errno : files_read(file, MAX_PEM, &text, &size);
    if (error)
        return text_complain("cannot read --outbound-ca %s: %s; name a PEM file", path,
                             strerror(-error));
    bool is_pem = size && memmem(text, size, PEM_START, strlen(PEM_START));
    free(text);
    return is_pem || text_complain("--outbound-ca %s holds no certificate; name a PEM file", path);
}
