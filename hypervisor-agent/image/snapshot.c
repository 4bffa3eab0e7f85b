#include "image/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

/* A seed may leave millions of holes. Past this many, the rest counts as data. */
#define MAX_HOLES 1024
#define SMALL_HOLE SURE_MIB

static bool copy_content(int file, const struct template *template)
{
    uint64_t zeros = template->shape.zero_size;
    off_t from = (off_t)(template->own.start - zeros), size = (off_t) template->shape.file_size;
    if (lseek(file, (off_t) template->own.start, SEEK_SET) < 0)
        return false;
    while (from < size)
        if (sendfile(file, template->file, &from, size - from) <= 0)
            return false;
    return true;
}

int snapshot_begin(struct snapshot *snapshot, const struct template *template)
{
    int file = memfd_create("sure-snapshot", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (file < 0)
        return -errno;
    off_t is_seed =
        (off_t)template_locate(template, GUEST_SEED + offsetof(struct guest_seed, is_seed));
    if (ftruncate(file, (off_t) template->own.end) || !copy_content(file, template) ||
        pwrite(file, &(bool){true}, 1, is_seed) != 1 ||
        fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW)) {
        int error = -errno;
        close(file);
        return error;
    }
    *snapshot = (struct snapshot){file, {.count = 1, .ranges = {template->own}}};
    return 0;
}

static uint64_t hole_after(const struct ram_range *range)
{
    return range[1].start - range->end;
}

/* Returns the new count. */
static uint32_t close_smallest_hole(struct ram_range *ranges, uint32_t count)
{
    struct ram_range *before = ranges;
    for (struct ram_range *range = ranges; range < ranges + count - 1; range++)
        if (hole_after(range) < hole_after(before))
            before = range;
    before[1].start = before->start;
    memmove(before, before + 1, (ranges + count - before - 1) * sizeof *ranges);
    return count - 1;
}

/*
 * A clone that touches a hole through a mapping fills it in the file, for good. So the large holes
 * stay unmapped, and the clone has its own zeros there.
 */
static bool find_extents(struct snapshot *snapshot, struct ram_range own)
{
    struct ram_range ranges[SNAPSHOT_MAX_EXTENTS + 1];
    uint32_t count = 0;
    for (uint64_t next = own.start, holes = 0; next < own.end; holes++) {
        off_t start = lseek(snapshot->file, (off_t)next, SEEK_DATA);
        if (start < 0 && errno == ENXIO)
            break;
        off_t end = holes < MAX_HOLES ? lseek(snapshot->file, start, SEEK_HOLE) : (off_t)own.end;
        if (start < 0 || end < 0)
            return false;
        if (count && start - next <= SMALL_HOLE)
            ranges[count - 1].end = end;
        else
            ranges[count++] = (struct ram_range){start, end};
        if (count > SNAPSHOT_MAX_EXTENTS)
            count = close_smallest_hole(ranges, count);
        next = end;
    }
    snapshot->extents.count = count;
    memcpy(snapshot->extents.ranges, ranges, count * sizeof *ranges);
    return true;
}

static int compare_offsets(const void *a, const void *b)
{
    uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

static bool find_hot_pages(struct snapshot *snapshot, const struct template *template)
{
    struct guest_seed seed;
    off_t place = (off_t)template_locate(template, GUEST_SEED);
    if (pread(snapshot->file, &seed, sizeof seed, place) != sizeof seed)
        return false;
    for (size_t i = 0; i < GUEST_MAX_HOT; i++)
        seed.hot[i] = template_locate(template, seed.hot[i] & ~(SURE_PAGE - 1));
    qsort(seed.hot, GUEST_MAX_HOT, sizeof *seed.hot, compare_offsets);

    struct ram_range *hot = snapshot->extents.hot;
    uint32_t count = 0;
    for (const uint64_t *page = seed.hot; page < seed.hot + GUEST_MAX_HOT; page++) {
        if (count && *page <= hot[count - 1].end)
            hot[count - 1].end = *page + SURE_PAGE;
        else if (*page)
            hot[count++] = (struct ram_range){*page, *page + SURE_PAGE};
    }
    snapshot->extents.hot_count = count;
    return true;
}

int snapshot_finish(struct snapshot *snapshot, const struct template *template)
{
    /* F_SEAL_WRITE would fail while a reader of /proc keeps the dead seed's mappings alive. */
    if (fcntl(snapshot->file, F_ADD_SEALS, F_SEAL_FUTURE_WRITE | F_SEAL_SEAL) ||
        !find_extents(snapshot, template->own) || !find_hot_pages(snapshot, template))
        return -errno;
    return 0;
}

void snapshot_free(struct snapshot *snapshot)
{
    if (snapshot->file)
        close(snapshot->file);
    *snapshot = (struct snapshot){0};
}
