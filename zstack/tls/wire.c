#include "tls/wire.h"

#include <errno.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static _Thread_local char written[WIRE_RECORDS * SSL3_RT_MAX_PACKET_SIZE];
static _Thread_local size_t written_size;

/* Returns how much needs no more sending, which after an error is all of it. */
static size_t send_some(struct wire *wire, char *data, size_t size)
{
    ssize_t sent = socket_write(&wire->socket, &(struct iovec){data, size}, 1);
    if (sent < 0)
        wire->error = (int)sent;
    return sent < 0 ? size : (size_t)sent;
}

static void keep(struct wire *wire, const char *data, size_t size)
{
    char *longer = realloc(wire->unsent, wire->unsent_size + size);
    if (!longer) {
        wire->error = -ENOMEM;
        return;
    }
    memcpy(longer + wire->unsent_size, data, size);
    wire->unsent = longer;
    wire->unsent_size += size;
}

void wire_flush(struct wire *wire)
{
    size_t size = written_size;
    written_size = 0;
    if (!size || wire->error)
        return;
    size_t sent = wire->unsent ? 0 : send_some(wire, written, size);
    if (sent < size)
        keep(wire, written + sent, size - sent);
}

void wire_resume(struct wire *wire)
{
    if (!wire->unsent)
        return;
    size_t sent = send_some(wire, wire->unsent, wire->unsent_size);
    wire->unsent_size -= sent;
    memmove(wire->unsent, wire->unsent + sent, wire->unsent_size);
    if (!wire->unsent_size) {
        free(wire->unsent);
        wire->unsent = NULL;
    }
}

void wire_close(struct wire *wire)
{
    free(wire->unsent);
    socket_close(&wire->socket);
}

static int on_write(BIO *bio, const char *data, size_t size, size_t *count)
{
    for (size_t step, left = size; left; left -= step, data += step) {
        if (written_size == sizeof written)
            wire_flush(BIO_get_data(bio));
        step = MIN(left, sizeof written - written_size);
        memcpy(written + written_size, data, step);
        written_size += step;
    }
    *count = size;
    return true;
}

static int on_read(BIO *bio, char *data, size_t size, size_t *count)
{
    struct wire *wire = BIO_get_data(bio);
    ssize_t result = wire->may_read ? socket_read(&wire->socket, data, size) : -EAGAIN;
    wire->may_read = false;
    wire->has_ended |= result == 0;
    if (result < 0 && result != -EAGAIN)
        wire->error = (int)result;
    BIO_clear_retry_flags(bio);
    if (result <= 0)
        BIO_set_retry_read(bio);
    *count = MAX(result, 0);
    return result > 0;
}

static long on_control(BIO *bio, int command, long number, void *pointer)
{
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

BIO *wire_bio(struct wire *wire)
{
    static BIO_METHOD *method;
    if (!method && (method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "wire"))) {
        BIO_meth_set_write_ex(method, on_write);
        BIO_meth_set_read_ex(method, on_read);
        BIO_meth_set_ctrl(method, on_control);
    }
    BIO *bio = method ? BIO_new(method) : NULL;
    if (bio) {
        BIO_set_data(bio, wire);
        BIO_set_init(bio, true);
    }
    return bio;
}
