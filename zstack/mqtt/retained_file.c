/*
 * An app's retained messages on disk, as PUBLISH packets of version 5 whose expiry is a Unix time.
 * A thread replaces one whole file at a time, with a rest between rounds.
 */
#include "mqtt/retained.h"

#include "host/host.h"
#include "host/thread.h"
#include "mqtt/mqtt.h"
#include "mqtt/notice.h"

#include <dirent.h>
#include <errno.h>
#include <ev.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define REST 1.0     /* seconds */
#define DRAFT ".new" /* no app's name */

static int folder = -1;
static bool is_loading;
static STAILQ_HEAD(, realm) unsaved = STAILQ_HEAD_INITIALIZER(unsaved);
static ev_timer next_round;
static ev_async written;

/* The thread's, while `realm` is set. */
static struct {
    struct realm *realm;
    const char *name;
    struct buffer content;
    pthread_t thread;
    int error;
} job;
static size_t left_in_round, unsaved_count;

static bool replace_file(void)
{
    size_t size = buffer_size(&job.content);
    if (!size)
        return !unlinkat(folder, job.name, 0) || errno == ENOENT;
    int fd = openat(folder, DRAFT, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0)
        return false;
    bool ok = !host_write(fd, buffer_front(&job.content), size) && !fdatasync(fd);
    close(fd);
    return ok && !renameat(folder, DRAFT, folder, job.name);
}

static void *write_file(void *loop)
{
    job.error = replace_file() && !fsync(folder) ? 0 : errno;
    ev_async_send(loop, &written);
    return NULL;
}

static void end_job(void)
{
    if (job.error) {
        mqtt_notice(job.realm->space,
                    "cannot save retained messages in the state folder, and will try again: %s",
                    strerror(job.error));
        retained_file_save(job.realm);
    }
    buffer_discard(&job.content);
    job.realm = NULL;
}

static void start_job(struct realm *realm)
{
    job.realm = realm;
    job.name = events_app(realm->space);
    const struct retained *each;
    LIST_FOREACH (each, &realm->retained, entry) {
        const struct mqtt_publish *publish = &each->message->publish;
        mqtt_put_publish(&job.content, MQTT_5, publish,
                         sure_min(each->message->expires, UINT32_MAX), 1);
        buffer_append(&job.content, publish->payload.data, publish->payload.size);
    }
    int error = job.content.has_failed ? ENOMEM : thread_start(&job.thread, write_file, EV_DEFAULT);
    if (error) {
        job.error = error;
        end_job();
    }
}

static void start_round_after(double seconds)
{
    ev_timer_set(&next_round, seconds, 0);
    ev_timer_start(EV_DEFAULT, &next_round);
}

static void continue_round(void)
{
    for (; left_in_round && !job.realm; left_in_round--, unsaved_count--) {
        struct realm *realm = STAILQ_FIRST(&unsaved);
        STAILQ_REMOVE_HEAD(&unsaved, unsaved);
        realm->is_unsaved = false;
        start_job(realm);
    }
    if (!job.realm)
        start_round_after(REST);
}

static void on_round(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)timer, (void)events;
    if ((left_in_round = unsaved_count))
        continue_round();
}

static void on_written(struct ev_loop *loop, ev_async *watcher, int events)
{
    (void)loop, (void)watcher, (void)events;
    pthread_join(job.thread, NULL);
    end_job();
    continue_round();
}

void retained_file_save(struct realm *realm)
{
    if (realm->is_unsaved || is_loading || folder < 0)
        return;
    realm->is_unsaved = true;
    STAILQ_INSERT_TAIL(&unsaved, realm, unsaved);
    unsaved_count++;
    if (!job.realm && !ev_is_active(&next_round) && !ev_is_pending(&next_round))
        start_round_after(0);
}

static bool load_packet(struct realm *realm, struct mqtt_bytes whole)
{
    struct mqtt_packet packet;
    if (mqtt_decode(whole, MQTT_5, &packet) || packet.type != MQTT_PUBLISH)
        return false;
    const struct mqtt_publish *publish = &packet.publish;
    char topic[TOPIC_MAX_SIZE + 1];
    size_t prefix = strlen(events_app(realm->space)) + 1;
    if (publish->topic.size <= prefix || publish->topic.size - prefix >= sizeof topic)
        return false;
    *(char *)mempcpy(topic, publish->topic.data + prefix, publish->topic.size - prefix) = 0;

    struct buffer head = {0};
    mqtt_head_from_properties(&head, publish->properties.bytes);
    struct event event = {
        topic, head.memory, buffer_size(&head), publish->payload.data, publish->payload.size, true};
    struct message message;
    bool ok = topic_is_valid(topic, false) && message_from_event(&message, realm->space, &event);
    if (ok) {
        message.publish.qos = publish->qos > 0;
        message.expires = mqtt_number(&publish->properties, MQTT_MESSAGE_EXPIRY, 0);
        retained_put(realm, &message);
        message_drop(&message);
    }
    buffer_discard(&head);
    return ok;
}

static bool load_packets(struct realm *realm, struct mqtt_bytes rest)
{
    for (ssize_t size; rest.size; rest.data += size, rest.size -= size)
        if ((size = mqtt_measure(rest)) <= 0 || (size_t)size > rest.size ||
            !load_packet(realm, (struct mqtt_bytes){rest.data, size}))
            return false;
    return true;
}

void retained_file_load(struct realm *realm)
{
    int fd = folder < 0 ? -1 : openat(folder, events_app(realm->space), O_RDONLY | O_CLOEXEC);
    if (fd < 0 && (folder < 0 || errno == ENOENT))
        return;
    struct stat status;
    char *content = fd < 0 || fstat(fd, &status)
                        ? MAP_FAILED
                        : mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0);
    is_loading = true;
    if (content == MAP_FAILED || !load_packets(realm, (struct mqtt_bytes){content, status.st_size}))
        mqtt_notice(realm->space,
                    "some retained messages are lost, as the app's file in " MQTT_RETAINED_FOLDER
                    "/ of the state folder is damaged or unreadable; publish them again");
    is_loading = false;
    if (content != MAP_FAILED)
        munmap(content, status.st_size);
    if (fd >= 0)
        close(fd);
}

int retained_file_open(int state)
{
    mkdirat(state, MQTT_RETAINED_FOLDER, S_IRWXU);
    folder = openat(state, MQTT_RETAINED_FOLDER, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* The stream stays open, as the owner of the descriptor. */
    static DIR *files;
    if (folder < 0 || !(files = fdopendir(folder)))
        return -errno;
    ev_init(&next_round, on_round);
    ev_async_init(&written, on_written);
    ev_async_start(EV_DEFAULT, &written);
    for (const struct dirent *file; (file = readdir(files));) {
        struct topic_space *space = events_space(file->d_name, strlen(file->d_name));
        if (space)
            realm_of(space);
    }
    return 0;
}
