/* libvirt cannot pass our descriptors on to QEMU, so a starting domain has a private folder. */
#include "libvirt/parts.h"

#include "app/files.h"
#include "host/host.h"

#include <err.h>
#include <fcntl.h>
#include <glob.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *own_folder;

static bool copy_in(int folder, const char *name, int original)
{
    int copy = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0400);
    if (copy < 0)
        return false;
    off_t offset = 0; /* the descriptor's own is shared with other keepers */
    ssize_t sent;
    while ((sent = sendfile(copy, original, &offset, INT32_MAX)) > 0)
        continue;
    return !close(copy) && !sent;
}

void folder_remove(void)
{
    if (own_folder)
        files_remove_folder(own_folder);
    own_folder = NULL; /* the name is now anyone's */
}

int folder_make(const char *path)
{
    if (mkdir(path, 0700) < 0)
        err(1, "cannot make the folder %s", path);
    own_folder = path;
    atexit(folder_remove);

    /* A copy, since AppArmor keeps QEMU out of the places that SURE is installed in. */
    char *firmware_path = host_support_file(FOLDER_FIRMWARE);
    int firmware = open(firmware_path, O_RDONLY | O_CLOEXEC);
    if (firmware < 0)
        err(1, "cannot open %s", firmware_path);
    free(firmware_path);

    int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_un address = host_socket_address(folder, FOLDER_SOCKET);
    if (folder < 0 || listener < 0 || !copy_in(folder, FOLDER_FIRMWARE, firmware) ||
        !copy_in(folder, KEEPER_TEMPLATE, KEEPER_TEMPLATE_FD) ||
        bind(listener, (struct sockaddr *)&address, sizeof address) < 0 || listen(listener, 1) < 0)
        err(1, "cannot put QEMU's files in %s", path);
    close(firmware);
    close(folder);
    return listener;
}

void folder_lend(uid_t user)
{
    static const char *const names[] = {FOLDER_FIRMWARE, KEEPER_TEMPLATE, FOLDER_SOCKET};
    int folder = open(own_folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool lent = folder >= 0;
    for (size_t i = 0; lent && i < sizeof names / sizeof *names; i++)
        lent = !fchmodat(folder, names[i], S_IRUSR | S_IWUSR, 0) &&
               !fchownat(folder, names[i], user, -1, 0);
    if (!lent || fchmod(folder, 0711) < 0)
        err(1, "cannot give QEMU's user the files in %s", own_folder);
    close(folder);
}

void folder_remove_all(const char *prefix)
{
    char *pattern = host_format("%s*", prefix);
    glob_t found = {0};
    glob(pattern, GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct stat status;
        if (!lstat(found.gl_pathv[i], &status) && status.st_uid == geteuid())
            files_remove_folder(found.gl_pathv[i]);
    }
    globfree(&found);
    free(pattern);
}
