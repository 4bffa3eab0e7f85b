#include "node/cluster/mirror.h"

#include "app/files.h"
#include "app/text.h"
#include "host/host.h"
#include "host/thread.h"
#include "node/cluster/base64.h"
#include "node/cluster/etcd.h"
#include "node/cluster/seal.h"

#include <err.h>
#include <ev.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

#define PREFIX_END "/sure0"
#define KEY_PROOF "cluster" /* only shows that a node has the right key */
#define LEASE_SECONDS 4
#define RENEW_SECONDS 1
#define RETRY_MICROSECONDS 300000

/* To the writing thread, and from both to the loop. No JSON value is in two threads at once. */
struct letter {
    enum { WRITE, WRITTEN, SNAPSHOT, CHANGES, NOTICE } kind;
    char *key, *text; /* the sealed value; then a fault or a notice */
    int64_t revision;
    json_t *entries; /* by key: [value or null, revision, created] */
    mirror_callback *done;
    void *context;
    STAILQ_ENTRY(letter) entry;
};

STAILQ_HEAD(letters, letter);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;
static struct letters to_writer = STAILQ_HEAD_INITIALIZER(to_writer),
                      to_loop = STAILQ_HEAD_INITIALIZER(to_loop);
static char *own_key, *own_text;
static bool own_has_changed, is_stopping;
static _Atomic bool must_read_again;

static struct etcd reader, writer;
static int64_t read_revision; /* the reader's own */
static pthread_t writing;
static ev_async mail;
static const struct mirror_listener *listener;
static json_t *copy;

static void post(struct letters *box, struct letter letter)
{
    struct letter *sent = host_calloc(1, sizeof *sent);
    *sent = letter;
    pthread_mutex_lock(&lock);
    STAILQ_INSERT_TAIL(box, sent, entry);
    pthread_cond_signal(&has_work);
    pthread_mutex_unlock(&lock);
    if (box == &to_loop)
        ev_async_send(EV_DEFAULT_UC, &mail);
}

static json_t *encoded(const char *prefix, const char *key)
{
    char *whole = host_format("%s%s", prefix, key), *text = base64_encode(whole, strlen(whole));
    json_t *string = json_string(text);
    free(text);
    free(whole);
    return string;
}

static json_t *whole_range(void)
{
    return json_pack("{so so}", "key", encoded(MIRROR_PREFIX, ""), "range_end",
                     encoded(PREFIX_END, ""));
}

/* What the key does not open is as good as absent. */
static void add_entry(json_t *entries, const json_t *pair)
{
    size_t size;
    char *whole = base64_decode(json_string_value(json_object_get(pair, "key")), &size);
    const char *key = whole + strnlen(whole, strlen(MIRROR_PREFIX));
    json_t *value = seal_open(key, json_string_value(json_object_get(pair, "value")));
    json_object_set_new(entries, key,
                        json_pack("[o? I I]", value, (json_int_t)etcd_number(pair, "mod_revision"),
                                  (json_int_t)etcd_number(pair, "create_revision")));
    free(whole);
}

static int64_t revision_of(const json_t *reply)
{
    return etcd_number(json_object_get(reply, "header"), "revision");
}

/* Returns the new revision; 0 if the key is at another; or -1. */
static int64_t put(struct etcd *etcd, const char *key, const char *text, int64_t revision,
                   int64_t lease)
{
    json_t *change =
        text ? json_pack("{s{so ss sI}}", "request_put", "key", encoded(MIRROR_PREFIX, key),
                         "value", text, "lease", (json_int_t)lease)
             : json_pack("{s{so}}", "request_delete_range", "key", encoded(MIRROR_PREFIX, key));
    json_t *test = revision == MIRROR_ANY_REVISION
                       ? NULL
                       : json_pack("{so ss sI}", "key", encoded(MIRROR_PREFIX, key), "target",
                                   "MOD", "mod_revision", (json_int_t)revision);
    json_t *look = json_pack("{s{so}}", "request_range", "key", encoded(MIRROR_PREFIX, key));
    json_t *reply = etcd_call(
        etcd, "kv/txn",
        json_pack("{s[o*] s[o] s[o]}", "compare", test, "success", change, "failure", look));

    /* A try whose answer was lost may have got through, and no two sealed values are alike. */
    const json_t *range =
        json_object_get(json_array_get(json_object_get(reply, "responses"), 0), "response_range");
    const json_t *pair = json_array_get(json_object_get(range, "kvs"), 0);
    const char *found = json_string_value(json_object_get(pair, "value"));
    int64_t result = !reply                                              ? -1
                     : json_is_true(json_object_get(reply, "succeeded")) ? revision_of(reply)
                     : text && found && !strcmp(found, text) ? etcd_number(pair, "mod_revision")
                                                             : 0;
    json_decref(reply);
    return result;
}

static bool read_all(void)
{
    json_t *nothing = json_object();
    char *proof = seal_value(KEY_PROOF, nothing);
    json_t *reply = put(&reader, KEY_PROOF, proof, 0, 0) >= 0
                        ? etcd_call(&reader, "kv/range", whole_range())
                        : NULL;
    json_t *entries = json_object(), *pair;
    size_t i;
    json_array_foreach (json_object_get(reply, "kvs"), i, pair)
        add_entry(entries, pair);
    bool ok = json_is_object(json_array_get(json_object_get(entries, KEY_PROOF), 0));
    if (reply && !ok) {
        reader.was_refused = true;
        snprintf(reader.fault, sizeof reader.fault,
                 "its cluster has another key; check --cluster-key");
    }
    read_revision = revision_of(reply);
    if (ok)
        post(&to_loop, (struct letter){.kind = SNAPSHOT, .entries = entries});
    else
        json_decref(entries);
    json_decref(reply);
    json_decref(nothing);
    free(proof);
    return ok;
}

static bool hear_changes(const json_t *message)
{
    json_t *events = json_object_get(message, "events"), *event;
    if (events) {
        json_t *entries = json_object();
        size_t i;
        json_array_foreach (events, i, event)
            add_entry(entries, json_object_get(event, "kv"));
        post(&to_loop, (struct letter){.kind = CHANGES, .entries = entries});
    }
    return !json_is_true(json_object_get(message, "canceled")) && !must_read_again;
}

static void *follow(void *unused)
{
    for (bool is_current = read_revision;; is_current = read_all()) {
        if (is_current) {
            json_t *range = whole_range();
            json_object_set_new(range, "start_revision", json_integer(read_revision + 1));
            etcd_stream(&reader, "watch", json_pack("{so}", "create_request", range), hear_changes);
        }
        usleep(RETRY_MICROSECONDS);
        must_read_again = false;
    }
    return unused;
}

/* Returns the lease, which is new if the old one has run out; or -1. */
static int64_t renew(int64_t lease)
{
    json_t *reply = NULL;
    if (lease && !(reply = etcd_call(&writer, "lease/keepalive",
                                     json_pack("{sI}", "ID", (json_int_t)lease))))
        return -1;
    bool lives = etcd_number(json_object_get(reply, "result"), "TTL") > 0;
    json_decref(reply);
    if (lives)
        return lease;
    reply = etcd_call(&writer, "lease/grant", json_pack("{si}", "TTL", LEASE_SECONDS));
    lease = reply ? etcd_number(reply, "ID") : -1;
    json_decref(reply);
    return lease;
}

static void stay_a_member(int64_t *lease, const char *key, const char *text, bool has_changed)
{
    static bool is_announced, was_away;
    int64_t renewed = renew(*lease);
    is_announced &= !has_changed && (renewed < 0 || renewed == *lease);
    if (renewed > 0) {
        *lease = renewed;
        is_announced = is_announced || put(&writer, key, text, MIRROR_ANY_REVISION, renewed) > 0;
    }
    bool is_away = renewed < 0 || !is_announced;
    if (is_away == was_away)
        return;
    was_away = is_away;
    must_read_again = true; /* a stream that has been cut off does not notice */
    post(&to_loop,
         (struct letter){
             .kind = NOTICE,
             .text = is_away
                         ? host_format("etcd is away, so apps serve on but cannot be changed: %s",
                                       writer.fault)
                         : host_format("etcd is back")});
}

static void write_one(struct letter *letter)
{
    int64_t revision = put(&writer, letter->key, letter->text, letter->revision, 0);
    const char *fault = revision ? writer.fault : "another change came first";
    post(&to_loop, (struct letter){.kind = WRITTEN,
                                   .revision = revision > 0 ? revision : 0,
                                   .text = revision > 0 ? NULL : host_format("%s", fault),
                                   .done = letter->done,
                                   .context = letter->context});
    free(letter->key);
    free(letter->text);
    free(letter);
}

static void *write_all(void *unused)
{
    int64_t lease = 0;
    struct timespec due = {0}, now;
    pthread_mutex_lock(&lock);
    while (!is_stopping) {
        struct letter *letter = STAILQ_FIRST(&to_writer);
        clock_gettime(CLOCK_MONOTONIC, &now);
        bool has_changed = own_has_changed;
        if (has_changed || now.tv_sec >= due.tv_sec) {
            char *text = host_format("%s", own_text);
            own_has_changed = false;
            pthread_mutex_unlock(&lock);
            stay_a_member(&lease, own_key, text, has_changed);
            free(text);
            clock_gettime(CLOCK_MONOTONIC, &now);
            due.tv_sec = now.tv_sec + RENEW_SECONDS;
            pthread_mutex_lock(&lock);
        } else if (letter) {
            STAILQ_REMOVE_HEAD(&to_writer, entry);
            pthread_mutex_unlock(&lock);
            write_one(letter);
            pthread_mutex_lock(&lock);
        } else {
            pthread_cond_clockwait(&has_work, &lock, CLOCK_MONOTONIC, &due);
        }
    }
    pthread_mutex_unlock(&lock);
    if (lease)
        json_decref(etcd_call(&writer, "lease/revoke", json_pack("{sI}", "ID", (json_int_t)lease)));
    return unused;
}

static struct mirror_entry unpack(const json_t *entry)
{
    const json_t *value = json_array_get(entry, 0);
    return (struct mirror_entry){json_is_object(value) ? value : NULL,
                                 json_integer_value(json_array_get(entry, 1)),
                                 json_integer_value(json_array_get(entry, 2))};
}

struct mirror_entry mirror_get(const char *key)
{
    return unpack(json_object_get(copy, key));
}

static void take_entries(json_t *entries, bool is_all)
{
    json_t *entry, *changes = json_copy(entries);
    const char *key;
    if (!copy)
        copy = json_object();
    json_object_foreach (copy, key, entry)
        if (is_all && !json_object_get(entries, key))
            json_object_set_new(changes, key, json_null());
    json_object_foreach (changes, key, entry) {
        if (unpack(entry).created)
            json_object_set(copy, key, entry);
        else
            json_object_del(copy, key);
    }
    json_object_foreach (changes, key, entry)
        listener->changed(key, unpack(entry));
    listener->settled(is_all);
    json_decref(changes);
}

static void on_mail(struct ev_loop *loop, ev_async *watcher, int events)
{
    (void)loop, (void)watcher, (void)events;
    pthread_mutex_lock(&lock);
    struct letter *letter = STAILQ_FIRST(&to_loop), *next;
    STAILQ_INIT(&to_loop);
    pthread_mutex_unlock(&lock);
    for (; letter; letter = next) {
        next = STAILQ_NEXT(letter, entry);
        if (letter->entries)
            take_entries(letter->entries, letter->kind == SNAPSHOT);
        else if (letter->kind == NOTICE)
            text_complain("%s", letter->text);
        else if (letter->done)
            letter->done(letter->context, letter->revision, letter->text);
        json_decref(letter->entries);
        free(letter->text);
        free(letter);
    }
}

enum mirror_state mirror_open(const struct node_cluster *options, const struct mirror_listener *to)
{
    static const char *password;
    if (!seal_read_key(options->key) ||
        (options->etcd_password &&
         !(password = files_read_line("--etcd-password", options->etcd_password))))
        return MIRROR_REFUSED;
    reader = writer = (struct etcd){.options = options, .password = password};
    listener = to;
    ev_async_init(&mail, on_mail);
    ev_async_start(EV_DEFAULT, &mail);
    if (!read_all()) {
        text_complain("cannot use etcd: %s", reader.fault);
        return reader.was_refused ? MIRROR_REFUSED : MIRROR_UNREACHABLE;
    }
    copy = json_copy(STAILQ_FIRST(&to_loop)->entries);
    return MIRROR_OPEN;
}

void mirror_start(void)
{
    pthread_t reading;
    if (thread_start(&reading, follow, NULL) || thread_start(&writing, write_all, NULL))
        errx(1, "cannot start the threads for etcd");
}

void mirror_stop(void)
{
    if (!writing)
        return;
    pthread_mutex_lock(&lock);
    is_stopping = true;
    pthread_cond_signal(&has_work);
    pthread_mutex_unlock(&lock);
    pthread_timedjoin_np(writing, NULL, &(struct timespec){time(NULL) + 2, 0});
}

void mirror_announce(const char *key, json_t *value)
{
    char *text = seal_value(key, value);
    json_decref(value);
    pthread_mutex_lock(&lock);
    own_key = own_key ? own_key : host_format("%s", key);
    free(own_text);
    own_text = text;
    own_has_changed = true;
    pthread_cond_signal(&has_work);
    pthread_mutex_unlock(&lock);
}

void mirror_write(const char *key, json_t *value, int64_t revision, mirror_callback *done,
                  void *context)
{
    post(&to_writer,
         (struct letter){WRITE, host_format("%s", key), value ? seal_value(key, value) : NULL,
                         revision, .done = done, .context = context});
    json_decref(value);
}
