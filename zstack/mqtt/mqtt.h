/* MQTT at the gateway: devices publish to functions, and subscribe to what functions publish. */
#pragma once

#include "contract/orders.h"

/* Each takes the node's state folder over, and serves for as long as the process runs. 0 or -errno.
 */
int mqtt_serve(int listener, int state);
int mqtt_serve_tls(int listener, int state);
