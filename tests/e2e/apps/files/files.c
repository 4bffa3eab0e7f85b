/* Bundled files, through libc. */
#include "actions.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *path_of(const sure_msg *request)
{
    return sure_query(request, "path");
}

static sure_msg *cat(sure_msg *request)
{
    FILE *file = fopen(path_of(request), "r");
    if (!file)
        return error_name(-errno);
    char piece[5000];
    for (size_t size; (size = fread(piece, 1, sizeof piece, file));)
        sure_append(request, piece, size);
    sure_msg *reply = ferror(file) ? error_name(-errno) : request;
    fclose(file);
    return reply;
}

static sure_msg *mapped(sure_msg *request)
{
    int file = open(path_of(request), O_RDONLY);
    long size = number(request, "size"), writes = number(request, "writes");
    char *bytes = mmap(NULL, size, PROT_READ | (writes ? PROT_WRITE : 0), MAP_PRIVATE, file,
                       number(request, "offset"));
    close(file);
    if (bytes == MAP_FAILED)
        return error_name(-errno);
    if (writes)
        bytes[0] = '!';
    sure_append(request, bytes, size);
    return munmap(bytes, size) ? NULL : request;
}

static sure_msg *seek(sure_msg *request)
{
    char text[4] = {0};
    int file = open(path_of(request), O_RDONLY);
    long end = lseek(file, -2, SEEK_END), got = pread(file, text, 1, 1);
    got += read(file, text + 1, 3);
    got += read(file, text, 1) + pread(file, text, 1, 1000);
    long before_start = lseek(file, -1000, SEEK_CUR);
    close(file);
    return sure_printf("%ld %ld %s %ld %d", end, got, text, before_start, close(file));
}

static sure_msg *status(sure_msg *request)
{
    struct stat found;
    char whole[4096];
    if (!realpath(path_of(request), whole) || access(whole, R_OK) || stat(whole, &found))
        return error_name(-errno);
    return S_ISDIR(found.st_mode) ? sure_printf("folder") : sure_printf("%ld", found.st_size);
}

static sure_msg *list(sure_msg *request)
{
    DIR *folder = opendir(path_of(request));
    if (!folder)
        return error_name(-errno);
    for (const struct dirent *entry; (entry = readdir(folder));)
        sure_appendf(request, "%s%s\n", entry->d_name, entry->d_type == DT_DIR ? "/" : "");
    closedir(folder);
    return request;
}

static sure_msg *change(sure_msg *request)
{
    sure_appendf(request, "%s ", fopen(path_of(request), "w") ? "OK" : strerrorname_np(errno));
    sure_appendf(request, "%s", unlink(path_of(request)) ? strerrorname_np(errno) : "OK");
    return request;
}

static sure_msg *exhaust(sure_msg *request)
{
    int last = 0;
    for (int file; (file = open(path_of(request), O_RDONLY)) >= 0;)
        last = file;
    sure_msg *reply = error_name(-errno);
    while (last > STDERR_FILENO)
        close(last--);
    return reply;
}

ACTIONS(ACTION(cat), ACTION(mapped), ACTION(seek), ACTION(status), ACTION(list), ACTION(change),
        ACTION(exhaust))
