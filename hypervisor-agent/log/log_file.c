#include "log/log_file.h"

#include "abi/bounds.h"
#include "app/text.h"
#include "host/host.h"
#include "host/thread.h"
#include "log/outlet.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define HALF_SIZE (CONFIG_SURE_LOG_MIB * SURE_MIB / 2)
#define MAX_WAITING_FOR_APP (4 * SURE_MIB)
#define MAX_WAITING (32 * SURE_MIB)
#define MAX_PATH (SURE_MAX_NAME + sizeof LOG_FOLDER "/" LOG_OLDER)
#define STAMP_SIZE sizeof "2000-01-01T00:00:00.000Z "
#define GATHER_US 2000 /* a rest, so that a busy log costs one open and write for many lines */

struct lines {
    char *text;
    size_t size, room;
};

struct log_file {
    char *app;
    size_t users; /* the queue is one */
    struct lines waiting;
    size_t lost;
    bool is_queued, is_purged;
    LIST_ENTRY(log_file) entry;
    STAILQ_ENTRY(log_file) turn;
};

/* Guards all below and every log_file. Nobody holds it during I/O. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;
static LIST_HEAD(, log_file) files;
static STAILQ_HEAD(, log_file) queue = STAILQ_HEAD_INITIALIZER(queue);
static size_t all_waiting;
static bool is_running;

static int state_folder;
static pthread_t writer;

static void write_stamp(char stamp[STAMP_SIZE])
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    size_t length = strftime(stamp, STAMP_SIZE, "%FT%T", gmtime_r(&now.tv_sec, &(struct tm){0}));
    snprintf(stamp + length, STAMP_SIZE - length, ".%03uZ ",
             (unsigned)now.tv_nsec / 1000000 % 1000);
}

static void let_go(struct log_file *file)
{
    if (--file->users)
        return;
    LIST_REMOVE(file, entry);
    free(file->app);
    free(file);
}

static void enqueue(struct log_file *file)
{
    if (file->is_queued || !is_running)
        return;
    file->is_queued = true;
    file->users++;
    STAILQ_INSERT_TAIL(&queue, file, turn);
    pthread_cond_signal(&has_work);
}

struct paths {
    char newer[MAX_PATH], older[MAX_PATH];
};

static struct paths paths_of(const char *app)
{
    struct paths paths;
    snprintf(paths.newer, sizeof paths.newer, LOG_FOLDER "/%s" LOG_NEWER, app);
    snprintf(paths.older, sizeof paths.older, LOG_FOLDER "/%s" LOG_OLDER, app);
    return paths;
}

static void remove_files(const char *app)
{
    struct paths paths = paths_of(app);
    unlinkat(state_folder, paths.older, 0);
    unlinkat(state_folder, paths.newer, 0);
}

/* The writer's side. */

static size_t whole_lines(const char *text, size_t size)
{
    const char *last = size ? memrchr(text, '\n', size) : NULL;
    return last ? last + 1 - text : 0;
}

/* Appends the lines that fit, and rotates if some do not. Returns their size or -errno. */
static ssize_t append_some(const struct paths *paths, const char *text, size_t size)
{
    mkdirat(state_folder, LOG_FOLDER, 0700);
    int fd = openat(state_folder, paths->newer,
                    O_RDWR | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0)
        return -errno;
    size_t end = lseek(fd, 0, SEEK_END);
    char last;
    if (end < HALF_SIZE && pread(fd, &last, 1, (off_t)end - 1) == 1 && last != '\n')
        end += write(fd, "\n", 1) == 1; /* a power cut tore the line */

    size_t fitting = whole_lines(text, sure_min(size, HALF_SIZE - sure_min(end, HALF_SIZE)));
    ssize_t done = fitting ? write(fd, text, fitting) : 0;
    if (done > 0 && (size_t)done < fitting) {
        done = (ssize_t)whole_lines(text, done);
        if (ftruncate(fd, (off_t)end + done) || !done)
            done = -ENOSPC;
    } else if (done < 0 || (size && !fitting &&
                            renameat(state_folder, paths->newer, state_folder, paths->older) < 0)) {
        done = -errno;
    }
    close(fd);
    return done;
}

/* Returns how many lines it could not write. */
static size_t append(const struct paths *paths, const char *text, size_t size)
{
    static int last_error;
    ssize_t done;
    while ((done = append_some(paths, text, size)) >= 0 && (size -= done))
        text += done;
    if (done < 0 && done != last_error) {
        last_error = (int)done;
        dprintf(STDERR_FILENO, "sure: cannot write %s in the state folder: %s; lines are lost\n",
                paths->newer, strerror(-last_error));
    }
    size_t lost = 0;
    for (size_t i = 0; i < size; i++)
        lost += text[i] == '\n';
    return lost;
}

/* Returns how many lost lines the log has still to own up to. */
static size_t save(const char *app, bool is_purged, struct lines lines, size_t lost)
{
    if (is_purged) {
        remove_files(app);
        return 0;
    }
    struct paths paths = paths_of(app);
    lost += append(&paths, lines.text, lines.size);
    if (!lost)
        return 0;
    char stamp[STAMP_SIZE];
    write_stamp(stamp);
    char *note =
        host_format("%s%s lost %zu lines to a disk that was full or slow\n", stamp, app, lost);
    if (!append(&paths, note, strlen(note)))
        lost = 0;
    free(note);
    return lost;
}

static void save_next(void)
{
    struct log_file *file = STAILQ_FIRST(&queue);
    STAILQ_REMOVE_HEAD(&queue, turn);
    struct log_file taken = *file;
    file->waiting = (struct lines){0};
    file->lost = 0;
    file->is_queued = false;

    pthread_mutex_unlock(&lock);
    size_t lost = save(taken.app, taken.is_purged, taken.waiting, taken.lost);
    free(taken.waiting.text);
    pthread_mutex_lock(&lock);

    all_waiting -= taken.waiting.size;
    file->lost += lost;
    let_go(file);
}

static void *save_all(void *unused)
{
    pthread_mutex_lock(&lock);
    while (is_running || !STAILQ_EMPTY(&queue)) {
        if (STAILQ_EMPTY(&queue))
            pthread_cond_wait(&has_work, &lock);
        while (!STAILQ_EMPTY(&queue))
            save_next();
        pthread_mutex_unlock(&lock);
        usleep(GATHER_US);
        pthread_mutex_lock(&lock);
    }
    pthread_mutex_unlock(&lock);
    return unused;
}

/* The agent's side. */

bool log_file_start(int state)
{
    state_folder = state;
    is_running = true;
    int error = thread_start(&writer, save_all, NULL);
    if (error)
        is_running = false;
    return !error || text_complain("cannot start writing logs: %s", strerror(error));
}

void log_file_stop(void)
{
    if (!is_running)
        return;
    pthread_mutex_lock(&lock);
    is_running = false;
    pthread_cond_signal(&has_work);
    pthread_mutex_unlock(&lock);
    outlet_await_thread(writer);
}

static struct log_file *find(const char *app)
{
    struct log_file *file;
    LIST_FOREACH (file, &files, entry)
        if (!file->is_purged && !strcmp(file->app, app))
            break;
    return file;
}

struct log_file *log_file_open(const char *app)
{
    pthread_mutex_lock(&lock);
    struct log_file *file = find(app);
    if (!file) {
        file = host_calloc(1, sizeof *file);
        file->app = host_format("%s", app);
        LIST_INSERT_HEAD(&files, file, entry);
    }
    file->users++;
    enqueue(file); /* an empty file tells a quiet app from an unknown one */
    pthread_mutex_unlock(&lock);
    return file;
}

struct log_file *log_file_share(struct log_file *file)
{
    pthread_mutex_lock(&lock);
    file->users++;
    pthread_mutex_unlock(&lock);
    return file;
}

void log_file_close(struct log_file *file)
{
    pthread_mutex_lock(&lock);
    let_go(file);
    pthread_mutex_unlock(&lock);
}

static char *reserve(struct lines *lines, size_t size)
{
    if (lines->size + size > MAX_WAITING_FOR_APP || all_waiting + size > MAX_WAITING)
        return NULL;
    if (lines->size + size > lines->room) {
        size_t room = 2 * (lines->size + size);
        char *text = realloc(lines->text, room);
        if (!text)
            return NULL;
        lines->text = text;
        lines->room = room;
    }
    all_waiting += size;
    lines->size += size;
    return lines->text + lines->size - size;
}

void log_file_append(struct log_file *file, const char *text, size_t size)
{
    if (!is_running || file->is_purged) /* only this thread changes them */
        return;
    char stamp[STAMP_SIZE];
    write_stamp(stamp);
    pthread_mutex_lock(&lock);
    char *line = reserve(&file->waiting, strlen(stamp) + size + 1);
    if (line)
        *(char *)mempcpy(stpcpy(line, stamp), text, size) = '\n';
    file->lost += !line;
    enqueue(file);
    pthread_mutex_unlock(&lock);
}

bool log_file_exists(const char *app)
{
    return !faccessat(state_folder, paths_of(app).newer, F_OK, 0);
}

void log_file_purge(const char *app)
{
    pthread_mutex_lock(&lock);
    struct log_file *file = find(app);
    if (file) {
        file->is_purged = true;
        enqueue(file); /* in case the writer is at it now */
    }
    pthread_mutex_unlock(&lock);
    remove_files(app);
}
