#include "contract/store_format.h"

/* With row ids, since a search of a table without them reads each large value that it passes. */
const struct format format_of_store = {
    .name = "store",
    .id = 0x53555245, /* "SURE" */
    .version = 1,
    .schema =
        "CREATE TABLE entries (key BLOB NOT NULL UNIQUE, expires INTEGER, value BLOB NOT NULL);"
        "CREATE INDEX expiry ON entries (expires) WHERE expires IS NOT NULL;"
        "CREATE TABLE usage (bytes INTEGER NOT NULL); INSERT INTO usage VALUES (0)",
    .soundness = "SELECT (SELECT count(bytes) FROM usage) = 1 AND "
                 "NOT EXISTS (SELECT key, expires, value FROM entries LIMIT 0)",
};
