/* The listeners. */
#include "mqtt/mqtt.h"

#include "contract/address.h"
#include "mqtt/client.h"
#include "mqtt/notice.h"
#include "mqtt/retained.h"
#include "tls/tls.h"

#include <sys/socket.h>
#include <unistd.h>

static void start(int state)
{
    static bool has_started;
    if (!has_started) {
        has_started = true;
        events_add_audience(&mqtt_audience);
        int error = retained_file_open(state);
        if (error)
            mqtt_notice(
                NULL,
                "retained messages will not outlast a restart: cannot open " MQTT_RETAINED_FOLDER
                "/ in the state folder: %s",
                strerror(-error));
    }
    close(state);
}

/* As the context of client_accept. */
static void *is_on_loopback(int listener)
{
    return (void *)(uintptr_t)address_is_bound_to_loopback(listener);
}

int mqtt_serve(int listener, int state)
{
    start(state);
    return socket_listen(listener, client_accept, is_on_loopback(listener));
}

int mqtt_serve_tls(int listener, int state)
{
    static struct tls_service service = {.factory = client_accept, .protocols = "\x04mqtt"};
    service.context = is_on_loopback(listener);
    start(state);
    int error = tls_open(&service);
    return error ? error : socket_listen(listener, tls_accept, &service);
}
