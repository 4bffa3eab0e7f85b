#include "store/gather.h"

#include <stdbool.h>
#include <string.h>

static sqlite3_vfs *plain_vfs;
static _Thread_local struct gathered *gathered;

/* It follows the plain layer's own state of the file. */
struct methods {
    sqlite3_io_methods ours; /* first */
    const sqlite3_io_methods *plain;
};

static const sqlite3_io_methods *plain(const sqlite3_file *log)
{
    return ((const struct methods *)log->pMethods)->plain;
}

static int flush(void)
{
    if (!gathered || !gathered->size)
        return SQLITE_OK;
    int size = gathered->size;
    gathered->size = 0;
    return plain(gathered->log)->xWrite(gathered->log, gathered->bytes, size, gathered->offset);
}

static int write_log(sqlite3_file *log, const void *bytes, int size, sqlite3_int64 offset)
{
    if (!gathered)
        return plain(log)->xWrite(log, bytes, size, offset);
    bool joins = log == gathered->log && offset == gathered->offset + gathered->size &&
                 gathered->size + size <= (int)sizeof gathered->bytes;
    int code = joins ? SQLITE_OK : flush();
    if (code)
        return code;
    if (!gathered->size) {
        gathered->log = log;
        gathered->offset = offset;
    }
    memcpy(gathered->bytes + gathered->size, bytes, size); /* a page is at most 64 KiB */
    gathered->size += size;
    return SQLITE_OK;
}

static int read_log(sqlite3_file *log, void *bytes, int size, sqlite3_int64 offset)
{
    bool is_before = gathered && offset + size <= gathered->offset;
    int code = is_before ? SQLITE_OK : flush();
    return code ? code : plain(log)->xRead(log, bytes, size, offset);
}

static int sync_log(sqlite3_file *log, int flags)
{
    int code = flush();
    return code ? code : plain(log)->xSync(log, flags);
}

static int truncate_log(sqlite3_file *log, sqlite3_int64 size)
{
    int code = flush();
    return code ? code : plain(log)->xTruncate(log, size);
}

static int measure_log(sqlite3_file *log, sqlite3_int64 *size)
{
    int code = flush();
    return code ? code : plain(log)->xFileSize(log, size);
}

static int open_file(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags, int *got)
{
    (void)vfs;
    int code = plain_vfs->xOpen(plain_vfs, name, file, flags, got);
    /* On any other device, SQLite pads a commit with pages that it writes after the sync. */
    if (code || !(flags & SQLITE_OPEN_WAL) ||
        !(file->pMethods->xDeviceCharacteristics(file) & SQLITE_IOCAP_POWERSAFE_OVERWRITE))
        return code;
    struct methods *methods = (struct methods *)((char *)file + plain_vfs->szOsFile);
    *methods = (struct methods){*file->pMethods, file->pMethods};
    methods->ours.xWrite = write_log;
    methods->ours.xRead = read_log;
    methods->ours.xSync = sync_log;
    methods->ours.xTruncate = truncate_log;
    methods->ours.xFileSize = measure_log;
    file->pMethods = &methods->ours;
    return SQLITE_OK;
}

void gather_install(void)
{
    static sqlite3_vfs vfs;
    if (!(plain_vfs = sqlite3_vfs_find(NULL)))
        return; /* then no connection will open, and that says why */
    vfs = *plain_vfs;
    vfs.zName = "gather";
    vfs.szOsFile += sizeof(struct methods);
    vfs.xOpen = open_file;
    sqlite3_vfs_register(&vfs, true);
}

void gather_begin(struct gathered *room)
{
    room->log = NULL;
    room->offset = room->size = 0;
    gathered = room;
}

void gather_end(void)
{
    gathered = NULL;
}
